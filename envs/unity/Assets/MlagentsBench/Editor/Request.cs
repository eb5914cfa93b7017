namespace MlagentsBench
{
    // Inside the namespace, so that a game's own global Environment, Path or Debug does not take the name.
    using System;
    using System.Linq;
    using UnityEditor;
    using UnityEngine;

    /// <summary>
    /// What mlagents-bench asks of the Editor. This folder is added to the working copy of any project. It is an assembly
    /// of its own, since an assembly definition in the game's Assets folder would otherwise draw it into the player.
    /// </summary>
    static class Request
    {
        public static string Option(string name) =>
            Environment.GetCommandLineArgs().SkipWhile(argument => argument != name).Skip(1).FirstOrDefault();

        public static string[] Scenes()
        {
            if (Option("-benchAssemble") is string assembler)
            {
                Type.GetType($"{assembler}, Assembly-CSharp-Editor", true).GetMethod("Assemble").Invoke(null, null);
            }
            var scenes = Option("-benchScene") is string chosen
                ? new[] { chosen }
                : EditorBuildSettings.scenes.Where(scene => scene.enabled).Select(scene => scene.path).ToArray();
            if (scenes.Length == 0)
            {
                throw new InvalidOperationException("the build settings enable no scene, and the study names none");
            }
            return scenes;
        }

        /// <summary>A build that fails leaves the Editor's exit status at 0 unless we set it.</summary>
        public static void OrExit(Action work)
        {
            try
            {
                work();
            }
            catch (Exception error)
            {
                Debug.LogException(error);
                Debug.Log($"mlagents-bench: failed: {error.GetBaseException().Message}");
                EditorApplication.Exit(1);
            }
        }
    }
}
