namespace MlagentsBench
{
    // Inside the namespace, so that a game's own global Environment, Path or Debug does not take the name.
    using System.IO;
    using UnityEditor;
    using UnityEditor.SceneManagement;

    /// <summary>
    /// Training in the Editor: -executeMethod MlagentsBench.Play.Run -benchSignals DIR, without -quit. It opens the
    /// scene, writes editor.ready, enters play mode when editor.play appears, and exits when play mode ends.
    /// </summary>
    [InitializeOnLoad]
    public static class Play
    {
        // Entering play mode reloads every script, so the way out is hooked up here and not in Run.
        static Play()
        {
            if (Request.Option("-benchSignals") != null)
            {
                EditorApplication.playModeStateChanged += ExitAfterTraining;
            }
        }

        public static void Run() => Request.OrExit(() =>
        {
            EditorSceneManager.OpenScene(Request.Scenes()[0]);
            PlayerSettings.runInBackground = true;
            File.WriteAllText(Signal("editor.ready"), "");
            EditorApplication.update += PlayWhenAsked;
        });

        static string Signal(string name) => Path.Combine(Request.Option("-benchSignals"), name);

        static void PlayWhenAsked()
        {
            if (File.Exists(Signal("editor.play")))
            {
                EditorApplication.update -= PlayWhenAsked;
                EditorApplication.EnterPlaymode();
            }
        }

        static void ExitAfterTraining(PlayModeStateChange change)
        {
            if (change == PlayModeStateChange.EnteredEditMode)
            {
                EditorApplication.Exit(0);
            }
        }
    }
}
