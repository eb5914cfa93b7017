"""A player for people with no Unity licence: real physics and rendering (Panda3D, Bullet), and the real protocol."""
