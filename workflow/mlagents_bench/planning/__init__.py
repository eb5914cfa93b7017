"""The plan stage. It works out from study files and stored results which runs are still to train. It writes nothing."""
