"""The driver of mlagents-bench. Its public interface is the command line, the study file and the outputs."""
