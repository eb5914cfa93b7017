using System;
using System.IO;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEditor.SceneManagement;
using UnityEngine;

namespace Examples
{
    /// <summary>Assembles the example scenes in code, so that a change to one can be read as a diff.</summary>
    public static class ExampleScenes
    {
        const string Folder = "Assets/Scenes";
        static readonly Color Ground = new Color(0.75f, 0.75f, 0.75f);
        static readonly Color Player = new Color(0.1f, 0.45f, 0.9f);
        static readonly Color Target = new Color(0.95f, 0.65f, 0.1f);
        static readonly Color Danger = new Color(0.8f, 0.2f, 0.2f);

        [MenuItem("Examples/Assemble Scenes")]
        public static void Assemble()
        {
            PlayerSettings.SplashScreen.show = false; // it would add seconds to runs with graphics, and to no others
            Directory.CreateDirectory(Folder);
            Save<RollerBallConstants>(RollerBallConstants.Scene, RollerBall);
            Save<SideScrollerConstants>(SideScrollerConstants.Scene, SideScroller);
            AssetDatabase.Refresh();
        }

        static void RollerBall(Transform area, RollerBallConstants constants)
        {
            const float planeSize = 10;
            Part(area, PrimitiveType.Plane, Vector3.zero, Vector3.one * constants.floorSize / planeSize, Ground);
            var target = Part(area, PrimitiveType.Cube, new Vector3(3, 0.5f, 3), Vector3.one, Target);
            var ball = Part(area, PrimitiveType.Sphere, RollerAgent.StartPosition, Vector3.one, Player);
            MakeAgent<RollerAgent>(ball, constants, RollerAgent.Observations, RollerAgent.Actions).target = target.transform;
        }

        static void SideScroller(Transform area, SideScrollerConstants constants)
        {
            foreach (var platform in constants.platforms)
            {
                Part(area, PrimitiveType.Cube, platform.centre, platform.size, Ground);
            }
            foreach (var (zone, colour) in new[] { (constants.goal, Target), (constants.gameOver, Danger) })
            {
                Part(area, PrimitiveType.Cube, zone.centre, zone.size, colour).GetComponent<Collider>().enabled = false;
            }
            var runner = Part(area, PrimitiveType.Cube, constants.start, Vector3.one, Player);
            MakeAgent<RunnerAgent>(runner, constants, RunnerAgent.Observations, RunnerAgent.Actions);
        }

        static void Save<T>(string name, Action<Transform, T> populate) where T : Constants
        {
            var constants = Constants.Load<T>(name);
            // The default objects are a camera and a light, without which a run with graphics would draw nothing.
            var scene = EditorSceneManager.NewScene(NewSceneSetup.DefaultGameObjects, NewSceneMode.Single);
            Camera.main.transform.position = constants.camera;
            Camera.main.transform.LookAt(constants.lookAt);

            var areas = new GameObject("Areas").AddComponent<Areas>();
            areas.scene = name;
            areas.template = new GameObject("Area");
            areas.template.SetActive(false);
            populate(areas.template.transform, constants);
            if (!EditorSceneManager.SaveScene(scene, $"{Folder}/{name}.unity"))
            {
                throw new IOException($"the scene {name} could not be saved");
            }
        }

        static GameObject Part(Transform area, PrimitiveType shape, Vector3 centre, Vector3 scale, Color colour)
        {
            var part = GameObject.CreatePrimitive(shape);
            part.transform.SetParent(area, false);
            part.transform.localPosition = centre;
            part.transform.localScale = scale;
            var renderer = part.GetComponent<Renderer>();
            renderer.sharedMaterial = new Material(renderer.sharedMaterial) { color = colour };
            return part;
        }

        // The order matters: a DecisionRequester that finds no Agent adds a bare one.
        static T MakeAgent<T>(GameObject body, Constants constants, int observations, int actions) where T : Agent
        {
            body.AddComponent<Rigidbody>();
            var behavior = body.AddComponent<BehaviorParameters>();
            behavior.BehaviorName = constants.behavior;
            behavior.BrainParameters.VectorObservationSize = observations;
            behavior.BrainParameters.ActionSpec = ActionSpec.MakeContinuous(actions);
            var agent = body.AddComponent<T>();
            body.AddComponent<DecisionRequester>().DecisionPeriod = constants.decisionPeriod;
            return agent;
        }
    }
}
