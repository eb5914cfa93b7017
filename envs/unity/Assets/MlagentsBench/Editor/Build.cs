namespace MlagentsBench
{
    // Inside the namespace, so that a game's own global Environment, Path or Debug does not take the name.
    using System;
    using UnityEditor;
    using UnityEditor.Build;
    using UnityEditor.Build.Reporting;
    using UnityEngine;

    /// <summary>The headless build: -executeMethod MlagentsBench.Build.Run -benchOutput PATH [-benchScene PATH].</summary>
    public static class Build
    {
        public static void Run() => Request.OrExit(() =>
        {
            // ML-Agents trains only with Mono, and a player that has lost the focus must not pause.
            PlayerSettings.SetScriptingBackend(NamedBuildTarget.Standalone, ScriptingImplementation.Mono2x);
            PlayerSettings.runInBackground = true;
            PlayerSettings.fullScreenMode = FullScreenMode.Windowed;
            var summary = BuildPipeline.BuildPlayer(new BuildPlayerOptions
            {
                scenes = Request.Scenes(),
                locationPathName = Request.Option("-benchOutput"),
                target = EditorUserBuildSettings.activeBuildTarget, // as set by -buildTarget
                subtarget = (int)StandaloneBuildSubtarget.Player, // a project remembers Server, which cannot draw
            }).summary;
            if (summary.result != BuildResult.Succeeded)
            {
                throw new InvalidOperationException($"Unity reports {summary.result}, with {summary.totalErrors} error(s)");
            }
            Debug.Log("mlagents-bench: build succeeded");
        });
    }
}
