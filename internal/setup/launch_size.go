package setup

const (
	// maxLaunchStringBytes is the longest argument or NAME=value pair that Linux accepts: MAX_ARG_STRLEN, less the NUL.
	maxLaunchStringBytes = 128<<10 - 1
	// maxLaunchBytes limits the arguments and the variables of a version together. It is half of the 1 MiB that macOS
	// accepts (Linux accepts 2 MiB), because the goal, the secrets and the broker's variables need the rest.
	maxLaunchBytes = 512 << 10
	// launchStringOverheadBytes is what the kernel counts for each string besides its text: a pointer and a NUL.
	launchStringOverheadBytes = 9
)

// checkLaunchSize records a problem if execve would reject the command and the env of entry as too large.
func (v *validator) checkLaunchSize(entry versionEntry) {
	totalBytes := 0
	addString := func(subject string, line, byteCount int) {
		totalBytes += byteCount + launchStringOverheadBytes
		if byteCount > maxLaunchStringBytes {
			v.addProblem(
				line,
				"%s must be at most %d bytes to launch a job, got %d",
				subject,
				maxLaunchStringBytes,
				byteCount,
			)
		}
	}
	for _, argument := range entry.Command {
		addString("each argument in command", argument.line, len(argument.value))
	}
	for name, value := range entry.Env {
		addString("each NAME=value in env", value.line, len(name)+len("=")+len(value.value))
	}
	if totalBytes > maxLaunchBytes {
		v.addProblem(entry.Version.line, "command and env together must be at most %d bytes to launch a job, got %d",
			maxLaunchBytes, totalBytes)
	}
}
