using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Examples
{
    /// <summary>Runs from a fixed start, across two gaps, to a fixed goal. The level's layout is this project's.</summary>
    public class RunnerAgent : Agent
    {
        public const int Observations = 6;
        public const int Actions = 1;

        SideScrollerConstants constants;
        Rigidbody body;
        float speed;

        public override void Initialize()
        {
            constants = Constants.Load<SideScrollerConstants>(SideScrollerConstants.Scene);
            body = GetComponent<Rigidbody>();
            body.constraints = RigidbodyConstraints.FreezePositionZ | RigidbodyConstraints.FreezeRotation;
        }

        public override void OnEpisodeBegin()
        {
            body.linearVelocity = Vector3.zero;
            transform.localPosition = constants.start;
            speed = Academy.Instance.EnvironmentParameters.GetWithDefault("speed", constants.speed);
        }

        public override void CollectObservations(VectorSensor sensor)
        {
            sensor.AddObservation((Vector2)constants.goal.centre);
            sensor.AddObservation((Vector2)transform.localPosition);
            sensor.AddObservation((Vector2)body.linearVelocity);
        }

        public override void OnActionReceived(ActionBuffers actions)
        {
            var direction = actions.ContinuousActions[0];
            if (direction != 0)
            {
                body.linearVelocity = new Vector3(Mathf.Sign(direction) * speed, body.linearVelocity.y, 0);
            }
            AddReward(constants.actionReward);
            var won = Touches(constants.goal);
            if (won || Touches(constants.gameOver))
            {
                SetReward(won ? 1 : 0);
                EndEpisode();
            }
        }

        bool Touches(Box zone)
        {
            var offset = transform.localPosition - zone.centre;
            var reach = (zone.size + Vector3.one) / 2;
            return Mathf.Abs(offset.x) < reach.x && Mathf.Abs(offset.y) < reach.y;
        }
    }
}
