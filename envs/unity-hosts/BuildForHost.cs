namespace MlagentsBench
{
    // Inside the namespace, so that a game's own global Environment, Path or Debug does not take the name.
    using System;
    using UnityEditor;
    using UnityEditor.Build;
    using UnityEditor.Build.Reporting;
    using UnityEngine;

    /// <summary>
    /// Build.cs for Windows and macOS: it builds for the -buildTarget. It joins the other Editor scripts only there,
    /// since they are part of a player's identity, and any change to them would retrain users' runs on Linux.
    /// </summary>
    public static class BuildForHost
    {
        public static void Run() => Request.OrExit(() =>
        {
            PlayerSettings.SetScriptingBackend(NamedBuildTarget.Standalone, ScriptingImplementation.Mono2x);
            PlayerSettings.runInBackground = true;
            PlayerSettings.fullScreenMode = FullScreenMode.Windowed;
            var summary = BuildPipeline.BuildPlayer(new BuildPlayerOptions
            {
                scenes = Request.Scenes(),
                locationPathName = Request.Option("-benchOutput"),
                target = EditorUserBuildSettings.activeBuildTarget,
                subtarget = (int)StandaloneBuildSubtarget.Player,
            }).summary;
            if (summary.result != BuildResult.Succeeded)
            {
                throw new InvalidOperationException($"Unity reports {summary.result}, with {summary.totalErrors} error(s)");
            }
            Debug.Log("mlagents-bench: build succeeded");
        });
    }
}
