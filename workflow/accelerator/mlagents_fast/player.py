"""One player: its process, its side channels and its end of the conversation. Nothing here waits."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import attr
import mlagents_envs
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.training_analytics_side_channel import TrainingAnalyticsSideChannel
from mlagents_envs import env_utils
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.environment import UnityEnvironment, logger
from mlagents_envs.exception import (
    UnityActionException,
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    UnityException,
    UnityObservationException,
)
from mlagents_envs.rpc_communicator import RpcCommunicator
from mlagents_envs.rpc_utils import steps_from_proto
from mlagents_envs.side_channel import DefaultTrainingAnalyticsSideChannel
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_fast import wire
from mlagents_fast.addresses import Address, endpoints
from mlagents_fast.layout import Array, Layout
from mlagents_fast.transport import Port, Switchboard


@dataclass
class Launch:
    """The arguments of `learn.create_environment_factory`, in its order, and then our own."""

    env_path: str | None
    no_graphics: bool
    no_graphics_monitor: bool
    seed: int
    num_areas: int
    timeout_wait: int
    start_port: int | None
    env_args: list[str] | None
    log_folder: str
    listen: Address | None = None  # besides loopback


class Player(UnityEnvironment):
    """It takes its command line, its checks and its messages from ML-Agents' class, whose own methods all wait."""

    def __init__(self, number: int, launch: Launch, options: RunOptions, layouts: Mapping[str, Layout]) -> None:
        """`layouts` comes to hold the behaviors that take the fast path."""
        self.number = self._worker_id = number
        self._launch, self._options, self._layouts = launch, options, layouts
        self._additional_args, self._log_folder = launch.env_args or [], launch.log_folder
        self._no_graphics = launch.no_graphics or (launch.no_graphics_monitor and number != 0)
        usual_port = self.BASE_ENVIRONMENT_PORT if launch.env_path else self.DEFAULT_EDITOR_PORT
        self._port = (usual_port if launch.start_port is None else launch.start_port) + number
        self._process: subprocess.Popen[bytes] | None = None
        self._env_specs: dict[str, Any] = {}
        self.port: Port | None = None
        self.connected = False
        self.waited: float | None = None  # seconds, while it is the player's turn
        self.failure: UnityException | None = None
        self.last = EnvironmentStep.empty(number)
        self.decided: dict[str, ActionInfo] = {}  # in answer to that
        self.parameters, self._stats = EnvironmentParametersChannel(), StatsSideChannel()
        self.analytics = TrainingAnalyticsSideChannel() if number == 0 else None
        self._other_analytics = None if self.analytics else DefaultTrainingAnalyticsSideChannel()
        engine, settings = EngineConfigurationChannel(), attr.asdict(options.engine_settings)
        engine.set_configuration(EngineConfig(*(settings[name] for name in EngineConfig._fields)))
        channels = [self.parameters, engine, self._stats, self.analytics or self._other_analytics]
        self._channels = SideChannelManager(channels)

    def start(self, board: Switchboard) -> None:
        self.port = Port(board, endpoints(self._port, self._launch.listen), self.number)
        self.waited = 0
        self._start_game()

    def _start_game(self) -> None:
        self._process = env_utils.launch_executable(self._launch.env_path, self._executable_args())

    @property
    def has_news(self) -> bool:
        return bool(self.failure or (self.port and self.port.message is not None))

    def check(self, seconds: float) -> None:
        """We have listened for so much longer, and heard nothing."""
        self.waited = (self.waited or 0) + seconds
        try:
            self._poll_process()
            if self.waited > self._launch.timeout_wait:
                RpcCommunicator.poll_for_timeout(SimpleNamespace(timeout_wait=0))  # raises, in ML-Agents' words
        except UnityException as failure:
            self.failure = failure

    def _take(self) -> bytes:
        self.waited = None
        if self.failure:
            raise self.failure
        assert self.port and self.port.message is not None
        return self.port.message

    def _answer(self, message: bytes) -> None:
        assert self.port
        self.port.answer(message)
        self.waited = 0

    def greet(self) -> None:
        hello = UnityMessageProto.FromString(self._take()).unity_output.rl_initialization_output
        if not hello.communication_version:  # this is a step, from a game that was paused while its trainer ended
            raise UnityEnvironmentException("The game is still in an earlier run. Stop it, and start it again.")
        answer = UnityMessageProto(header={"status": wire.CARRY_ON})
        terms = answer.unity_input.rl_initialization_input
        terms.seed, terms.num_areas = self._launch.seed + self.number, self._launch.num_areas
        terms.communication_version, terms.package_version = self.API_VERSION, mlagents_envs.__version__
        terms.capabilities.CopyFrom(self._get_capabilities_proto())
        self._answer(answer.SerializeToString())
        theirs, package = hello.communication_version, hello.package_version
        if not self._check_communication_compatibility(theirs, self.API_VERSION, package):
            self._raise_version_exception(theirs)
        self._warn_csharp_base_capabilities(hello.capabilities, package, self.API_VERSION)
        self.analytics = self.analytics if hello.capabilities.trainingAnalytics else None
        if self.analytics:
            self.analytics.environment_initialized(self._options)
        elif self._other_analytics:
            self._other_analytics.environment_initialized()

    def end_handshake(self) -> None:
        """Its second message is empty, and waits for the first reset."""
        self._take()
        self.connected = True

    def ask_to_reset(self) -> None:
        self.decided = {}
        self._answer(wire.encode({}, bytes(self._channels.generate_side_channel_messages()), RESET))

    def ask_to_step(self, actions: Mapping[str, tuple[Array, Array]]) -> None:
        self._answer(wire.encode(actions, bytes(self._channels.generate_side_channel_messages())))

    def receive(self) -> EnvironmentStep:
        message = wire.Message.FromString(self._take())
        if message.header.status != wire.CARRY_ON:
            raise UnityCommunicatorStoppedException("Communicator has exited.")
        if message.unity_output.HasField("rl_initialization_output"):
            self._update_behavior_specs(self._as_stock())
        output = message.unity_output.rl_output
        steps = {name: self._steps(name, output) for name in self._env_specs}
        self._channels.process_side_channel_message(output.side_channel)
        self.last = EnvironmentStep(steps, self.number, self.decided, self._stats.get_and_reset_stats())
        return self.last

    def decode_again(self, name: str) -> None:
        """A behavior's first message is read before its trainer is known."""
        if name in (steps := self.last.current_all_step_result) and self.waited is None:
            steps[name] = self._steps(name, wire.Message.FromString(self._take()).unity_output.rl_output)

    def _as_stock(self) -> Any:
        return UnityMessageProto.FromString(self._take()).unity_output

    def _steps(self, name: str, output: Any) -> tuple[Any, Any]:
        spec, layout = self._env_specs[name], self._layouts.get(name)
        if layout:
            if spec.action_spec != layout.action_spec:
                raise UnityActionException(f"The players' agents of {name} do not all have the same actions.")
            with suppress(wire.Odd):  # ML-Agents' own decoder, below, names most causes
                return wire.decode(output.agentInfos[name].value, layout)
        steps: tuple[Any, Any] = steps_from_proto(self._as_stock().rl_output.agentInfos[name].value, spec)
        if layout:
            raise UnityObservationException(
                f"Each agent of {name} must send finite observations of the shapes {layout.shapes}, in that order."
            )
        return steps

    def hang_up(self) -> None:
        if self.port:
            self.port.hang_up(wire.FAREWELL)

    @property
    def is_leaving(self) -> bool:
        """Whether to wait for it after `hang_up`. One that has died or hung is not waited for."""
        return bool(self._process and not self.failure and self._process.poll() is None)

    def close(self) -> None:
        if self._process and self._process.poll() is None:
            logger.warning(f"Player {self.number} has not quit, and is killed. --timeout-wait sets the time it gets.")
            self._process.kill()
            self._process.wait()
        if port := self.port:
            self.port = None
            port.close()
