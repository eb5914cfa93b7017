"""The plan stage: from study files to the runs that are still to train. It only reads."""
