"""All that depends on the operating system inside a job: processes, signals, ports and accounting."""
