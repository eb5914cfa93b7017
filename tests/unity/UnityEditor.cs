// A double of the parts of UnityEditor.dll that our scripts use, so that a compiler reads their bodies. It never runs.
namespace UnityEditor
{
    using System;

    public enum BuildTarget { StandaloneLinux64 }
    public enum PlayModeStateChange { EnteredEditMode }
    public enum ScriptingImplementation { Mono2x }
    public enum StandaloneBuildSubtarget { Player }

    public class InitializeOnLoadAttribute : Attribute { }
    public sealed class MenuItem : Attribute { public MenuItem(string itemName) { } }
    public sealed class AssetDatabase { public static void Refresh() { } }
    public class EditorBuildSettings { public static EditorBuildSettingsScene[] scenes { get; set; } }
    public class EditorBuildSettingsScene { public bool enabled { get; set; } public string path { get; set; } }
    public class EditorUserBuildSettings { public static BuildTarget activeBuildTarget { get; } }
    public class BuildPipeline { public static Build.Reporting.BuildReport BuildPlayer(BuildPlayerOptions options) => null; }

    public struct BuildPlayerOptions
    {
        public string[] scenes { get; set; }
        public string locationPathName { get; set; }
        public BuildTarget target { get; set; }
        public int subtarget { get; set; }
    }

    public sealed class EditorApplication
    {
        public delegate void CallbackFunction();
        public static CallbackFunction update;
        public static event Action<PlayModeStateChange> playModeStateChanged { add { } remove { } }
        public static void EnterPlaymode() { }
        public static void Exit(int returnValue) { }
    }

    public sealed class PlayerSettings
    {
        public class SplashScreen { public static bool show { get; set; } }
        public static bool runInBackground { get; set; }
        public static UnityEngine.FullScreenMode fullScreenMode { get; set; }
        public static void SetScriptingBackend(Build.NamedBuildTarget target, ScriptingImplementation backend) { }
    }

    namespace Build
    {
        public struct NamedBuildTarget { public static readonly NamedBuildTarget Standalone; }

        namespace Reporting
        {
            public enum BuildResult { Succeeded }
            public sealed class BuildReport { public BuildSummary summary { get; } }
            public struct BuildSummary { public BuildResult result { get; } public int totalErrors { get; } }
        }
    }

    namespace SceneManagement
    {
        using UnityEngine.SceneManagement;

        public enum NewSceneMode { Single }
        public enum NewSceneSetup { DefaultGameObjects }

        public sealed class EditorSceneManager
        {
            public static Scene NewScene(NewSceneSetup setup, NewSceneMode mode) => default;
            public static Scene OpenScene(string scenePath) => default;
            public static bool SaveScene(Scene scene, string dstScenePath) => true;
        }
    }
}
