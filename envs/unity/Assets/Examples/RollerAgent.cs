using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Examples
{
    /// <summary>Rolls a ball to a cube without falling off the floor. Positions are local to the area.</summary>
    public class RollerAgent : Agent
    {
        public const int Observations = 8;
        public const int Actions = 2;
        public static readonly Vector3 StartPosition = new Vector3(0, 0.5f, 0);

        public Transform target;

        RollerBallConstants constants;
        Rigidbody body;
        float force;
        float reach;

        public override void Initialize()
        {
            constants = Constants.Load<RollerBallConstants>(RollerBallConstants.Scene);
            body = GetComponent<Rigidbody>();
            body.maxAngularVelocity = constants.maxSpin; // projects differ in their default, and learning depends on it
            body.angularDamping = constants.spinDamping;
        }

        public override void OnEpisodeBegin()
        {
            if (transform.localPosition.y < 0) // otherwise the ball keeps its place and its momentum
            {
                body.angularVelocity = body.linearVelocity = Vector3.zero;
                transform.localPosition = StartPosition;
            }
            var limit = constants.targetRange;
            target.localPosition = new Vector3(Random.Range(-limit, limit), 0.5f, Random.Range(-limit, limit));
            var parameters = Academy.Instance.EnvironmentParameters;
            force = parameters.GetWithDefault("force", constants.force);
            reach = parameters.GetWithDefault("reach", constants.reach);
        }

        public override void CollectObservations(VectorSensor sensor)
        {
            sensor.AddObservation(target.localPosition);
            sensor.AddObservation(transform.localPosition);
            sensor.AddObservation(new Vector2(body.linearVelocity.x, body.linearVelocity.z));
        }

        public override void OnActionReceived(ActionBuffers actions)
        {
            body.AddForce(new Vector3(actions.ContinuousActions[0], 0, actions.ContinuousActions[1]) * force);
            var arrived = Vector3.Distance(transform.localPosition, target.localPosition) < reach;
            if (arrived || transform.localPosition.y < 0)
            {
                SetReward(arrived ? 1 : 0);
                EndEpisode();
            }
        }
    }
}
