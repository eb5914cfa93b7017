"""Draws a scene with OpenGL into an X window."""

import itertools
import logging
import math

from panda3d import core

from builtin_player.scenes.base import Scene, vector

log = logging.getLogger(__name__)
SKY = (0.19, 0.30, 0.47, 1)
FIELD_OF_VIEW = 60  # Unity's default, in degrees


class Window:
    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        core.load_prc_file_data("", "sync-video false")
        self._engine = core.GraphicsEngine.get_global_ptr()
        self._pipe = core.GraphicsPipeSelection.get_global_ptr().make_module_pipe("pandagl")
        self._output = self._pipe and self._engine.make_output(
            self._pipe,
            "player",
            0,
            core.FrameBufferProperties.get_default(),
            core.WindowProperties(size=size),
            core.GraphicsPipe.BF_require_window,
        )
        if not self._output:
            raise SystemExit("Cannot open an OpenGL window. Install Xvfb and Mesa, or train without graphics.")
        self._engine.open_windows()
        self._output.set_clear_color_active(True)
        self._output.set_clear_color(SKY)
        self._output.make_display_region().set_camera(_camera(scene, size))
        _dress(scene)
        self.frames = 0
        log.info("Renderer: %s", self._output.get_gsg().get_driver_renderer())

    def draw(self) -> None:
        self._engine.render_frame()
        self.frames += 1

    def close(self, screenshot: str | None) -> None:
        if screenshot:
            self._engine.render_frame()
            self._output.save_screenshot(core.Filename.from_os_specific(screenshot))
        self._engine.remove_all_windows()  # Panda3D aborts at exit if one is still open


def _camera(scene: Scene, size: tuple[int, int]) -> core.NodePath:
    lens = core.PerspectiveLens()
    lens.set_aspect_ratio(size[0] / size[1])
    lens.set_min_fov(FIELD_OF_VIEW)
    camera = scene.root.attach_new_node(core.Camera("camera", lens))
    camera.set_pos(vector(scene.constants["camera"]))
    camera.look_at(core.Point3(vector(scene.constants["lookAt"])))
    return camera


def _dress(scene: Scene) -> None:
    sun, ambient = core.DirectionalLight("sun"), core.AmbientLight("ambient")
    sun.set_direction((-0.3, 0.55, -0.75))
    ambient.set_color((0.3, 0.3, 0.3, 1))
    for light in (sun, ambient):
        scene.root.set_light(scene.root.attach_new_node(light))
    scene.root.set_attrib(core.RescaleNormalAttrib.make(core.RescaleNormalAttrib.M_normalize))
    meshes = {"box": _mesh(round_off=False), "sphere": _mesh(round_off=True)}
    for look in scene.looks:
        shape = meshes[look.shape].copy_to(look.node)
        shape.set_scale(look.size)
        shape.set_color(*look.colour, 1)


def _mesh(round_off: bool) -> core.NodePath:
    """A unit cube, or the sphere that its subdivided faces blow up to: 768 triangles, like Unity's."""
    cells = 8 if round_off else 1
    data = core.GeomVertexData("mesh", core.GeomVertexFormat.get_v3n3(), core.Geom.UH_static)
    vertices, normals = core.GeomVertexWriter(data, "vertex"), core.GeomVertexWriter(data, "normal")
    triangles = core.GeomTriangles(core.Geom.UH_static)
    axes = [core.Vec3.unit_x(), core.Vec3.unit_y(), core.Vec3.unit_z()]
    for axis, sign, row, column in itertools.product(range(3), (1, -1), range(cells), range(cells)):
        out, across, up = axes[axis] * sign, axes[axis - 2] * sign, axes[axis - 1]
        first = vertices.get_write_row()
        for i, j in ((0, 0), (1, 0), (1, 1), (0, 1)):
            point = out / 2 + across * ((row + i) / cells - 0.5) + up * ((column + j) / cells - 0.5)
            normal = point / math.hypot(*point) if round_off else out
            vertices.add_data3(normal / 2 if round_off else point)
            normals.add_data3(normal)
        triangles.add_vertices(first, first + 1, first + 2)
        triangles.add_vertices(first, first + 2, first + 3)
    geom, node = core.Geom(data), core.GeomNode("mesh")
    geom.add_primitive(triangles)
    node.add_geom(geom)
    return core.NodePath(node)
