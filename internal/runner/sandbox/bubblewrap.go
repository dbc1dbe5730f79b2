package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// What a job sees inside the sandbox.
const (
	sandboxJobPath  = "/job"
	sandboxBinPath  = "/run/broker/bin"
	sandboxHostname = "broker-job"
	sandboxUID      = "1000"
)

// systemPathPatterns match what a job can read of the machine: its programs, and the parts of /etc that they need.
// Paths that usually hold credentials, such as /etc/ssl/private, /etc/gitconfig and /etc/npmrc, are not included.
var systemPathPatterns = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/etc/alternatives", "/etc/ld.so.*", "/etc/ld-musl-*",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/java", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
	"/etc/os-release", "/etc/debian_version", "/etc/localtime", "/etc/timezone", "/etc/locale.alias",
	"/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/fonts", "/etc/terminfo",
	"/etc/java", "/etc/java-*", "/etc/perl", "/etc/python3*",
}

// generatedEtcFiles maps the names of files in the sandbox's /etc to their content.
var generatedEtcFiles = map[string]string{
	"passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n" +
		jobUsername + ":x:" + sandboxUID + ":" + sandboxUID + "::" + sandboxJobPath + "/" + homeName + ":/bin/sh\n",
	"group":         "root:x:0:\nnogroup:x:65534:\n" + jobUsername + ":x:" + sandboxUID + ":\n",
	"hosts":         "127.0.0.1 localhost " + sandboxHostname + "\n::1 ip6-localhost\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}

// bubblewrap builds the command lines that start a supervisor in a sandbox.
type bubblewrap struct {
	programPath string
	// sharedArguments are the same for every job of a workspace.
	sharedArguments []string
}

// newBubblewrap finds the program, and writes the files that all sandboxes share to workspacePath.
func newBubblewrap(config Config, workspacePath string) (*bubblewrap, error) {
	programPath, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSandboxUnavailable, err)
	}
	systemArguments, systemErr := listSystemArguments()
	etcArguments, etcErr := writeEtcFiles(workspacePath)
	mountArguments, mountErr := listMountArguments(config.Mounts, workspacePath)
	tempBytes := strconv.FormatUint(config.MaxTempBytes, 10)
	sharedArguments := slices.Concat(
		[]string{
			"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--as-pid-1",
			// In a nested user namespace, a job could mount a tmpfs without a size limit.
			"--disable-userns",
			"--uid", sandboxUID, "--gid", sandboxUID, "--hostname", sandboxHostname,
			"--proc", "/proc", "--dev", "/dev",
			"--size", tempBytes, "--tmpfs", "/tmp", "--symlink", "/tmp", "/var/tmp",
			"--size", tempBytes, "--tmpfs", "/dev/shm",
			"--ro-bind", filepath.Join(workspacePath, binName), sandboxBinPath,
		},
		systemArguments, etcArguments, mountArguments,
	)
	err = errors.Join(systemErr, etcErr, mountErr)
	return &bubblewrap{programPath: programPath, sharedArguments: sharedArguments}, err
}

// buildCommandLine returns the program and the arguments that start a supervisor with the job directory at jobPath.
func (b *bubblewrap) buildCommandLine(jobPath string) []string {
	return slices.Concat([]string{b.programPath}, b.sharedArguments, []string{
		"--bind", jobPath, sandboxJobPath,
		// Both are memory-backed, and have no size limit.
		"--remount-ro", "/dev", "--remount-ro", "/",
		"--", filepath.Join(sandboxBinPath, executableName), SupervisorArgument,
	})
}

// listSystemArguments returns the arguments that mount the paths that match systemPathPatterns.
func listSystemArguments() ([]string, error) {
	var arguments []string
	for _, pattern := range systemPathPatterns {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			// Links such as /bin -> usr/bin stay links, so that programs see their usual paths.
			if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
				arguments = append(arguments, "--symlink", target, path)
			} else {
				arguments = append(arguments, "--ro-bind-try", path, path)
			}
		}
	}
	return arguments, nil
}

// writeEtcFiles writes generatedEtcFiles to workspacePath, and returns the arguments that mount them.
func writeEtcFiles(workspacePath string) ([]string, error) {
	var arguments []string
	for name, content := range generatedEtcFiles {
		path := filepath.Join(workspacePath, name)
		// The explicit Chmod overrides the umask.
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chmod(path, 0o644)); err != nil {
			return nil, err
		}
		arguments = append(arguments, "--ro-bind", path, "/etc/"+name)
	}
	return arguments, nil
}

// listMountArguments returns the arguments that mount each of mounts read-only. It returns an error for one that would
// reveal the directories of other jobs in workspacePath, or the processes and devices of the machine.
func listMountArguments(mounts []string, workspacePath string) ([]string, error) {
	resolvedWorkspacePath, err := filepath.EvalSymlinks(workspacePath)
	if err != nil {
		return nil, err
	}
	var arguments []string
	for _, mount := range mounts {
		resolvedMount, err := filepath.EvalSymlinks(mount)
		if err != nil {
			return nil, fmt.Errorf("--mount: %w", err)
		}
		if containsPath(resolvedMount, resolvedWorkspacePath) {
			return nil, fmt.Errorf("--mount %s contains the directories of all jobs, in %s; mount a subdirectory, "+
				"or set TMPDIR to another directory", mount, filepath.Dir(workspacePath))
		}
		for _, reservedPath := range []string{"/proc", "/dev", sandboxJobPath, sandboxBinPath} {
			if containsPath(reservedPath, resolvedMount) || containsPath(mount, reservedPath) {
				return nil, fmt.Errorf("--mount %s overlaps %s, of which each job has its own", mount, reservedPath)
			}
		}
		arguments = append(arguments, "--ro-bind", resolvedMount, mount)
	}
	return arguments, nil
}

// containsPath reports whether path is directory or is beneath it. Both must be clean and absolute.
func containsPath(directory, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(directory, "/")+"/")
}
