using Unity.MLAgents;
using UnityEngine;

namespace Examples
{
    /// <summary>
    /// Sets up the physics, and makes as many areas as --num-areas asks for. ML-Agents' TrainingAreaReplicator would
    /// make none in the Editor by default, and stacks them in three dimensions, so that one area falls onto another.
    /// </summary>
    public class Areas : MonoBehaviour
    {
        public string scene;

        [Tooltip("Inactive, so that its own agent never asks for a decision.")]
        public GameObject template;

        void Awake()
        {
            var constants = Constants.Load<Constants>(scene);
            Time.fixedDeltaTime = constants.tick;
            Physics.gravity = Vector3.down * constants.gravity;
            var surface = new PhysicsMaterial { staticFriction = constants.friction, dynamicFriction = constants.friction };
            foreach (var part in template.GetComponentsInChildren<Collider>(true))
            {
                part.sharedMaterial = surface;
            }

            var count = Mathf.Max(1, Academy.Instance.NumAreas); // 0 with no trainer
            var side = Mathf.CeilToInt(Mathf.Sqrt(count));
            for (var number = 0; number < count; number++)
            {
                var place = new Vector3(number % side, 0, number / side) * constants.areaSpacing;
                Instantiate(template, place, Quaternion.identity, transform).SetActive(true);
            }
        }
    }
}
