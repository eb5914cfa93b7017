using System;
using UnityEngine;

namespace Examples
{
    /// <summary>A scene's constants, from the file in Resources that the built-in player reads too.</summary>
    [Serializable]
    public class Constants
    {
        public string behavior;
        public float tick;
        public float gravity;
        public float friction;
        public int decisionPeriod;
        public float areaSpacing;
        public Vector3 camera;
        public Vector3 lookAt;

        public static T Load<T>(string scene) where T : Constants =>
            JsonUtility.FromJson<T>(Resources.Load<TextAsset>(scene).text);
    }

    [Serializable]
    public class RollerBallConstants : Constants
    {
        public const string Scene = "rollerball";

        public float floorSize;
        public float targetRange;
        public float force;
        public float reach;
        public float maxSpin;
        public float spinDamping;
    }

    [Serializable]
    public class SideScrollerConstants : Constants
    {
        public const string Scene = "sidescroller";

        public float speed;
        public float actionReward;
        public Vector3 start;
        public Box goal;
        public Box gameOver;
        public Box[] platforms;
    }

    [Serializable]
    public struct Box
    {
        public Vector3 centre;
        public Vector3 size;
    }
}
