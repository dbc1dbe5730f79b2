package embedded

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// defaultMajorVersion is the version to download for a new cluster.
const defaultMajorVersion = "18"

// releasesByMajorVersion has the release to download for each supported major version.
var releasesByMajorVersion = map[string]embeddedpostgres.PostgresVersion{
	"15": embeddedpostgres.V15,
	"16": embeddedpostgres.V16,
	"17": embeddedpostgres.V17,
	"18": embeddedpostgres.V18,
}

var majorVersionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findOrDownloadBinaries returns the result of FindInstalledBinaries. If that is empty, it downloads a build with a
// pinned checksum, and returns the directory of its binaries.
func findOrDownloadBinaries(ctx context.Context, majorVersion string) (string, error) {
	if binDir := FindInstalledBinaries(ctx, majorVersion); binDir != "" {
		return binDir, nil
	}
	var provider embeddedpostgres.DownloadProvider
	if os.Geteuid() == 0 {
		provider.CacheDir = "/var/cache/broker" // the user that runs Postgres cannot access root's cache directory
	}
	installation, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{
		Version: releasesByMajorVersion[cmp.Or(majorVersion, defaultMajorVersion)],
		GOOS:    runtime.GOOS,
		GOARCH:  runtime.GOARCH,
	})
	if err != nil {
		requiredVersion := "15 to 18"
		if majorVersion != "" {
			requiredVersion = majorVersion + ", which created this data directory,"
		}
		return "", fmt.Errorf(
			"PostgreSQL %s is not installed and could not be downloaded; install it, or pass --database-url: %w",
			requiredVersion, err,
		)
	}
	return filepath.Join(installation.Dir, "bin"), installation.Release()
}

// FindInstalledBinaries returns a directory with initdb and postgres of majorVersion, or of any supported version if
// majorVersion is empty. It returns the empty string if there is no such installation.
func FindInstalledBinaries(ctx context.Context, majorVersion string) string {
	for _, serverPath := range listInstalledServers() {
		output, _ := exec.CommandContext(ctx, serverPath, "--version").Output()
		match := majorVersionPattern.FindStringSubmatch(string(output))
		if match == nil {
			continue
		}
		installedVersion := match[1]
		_, isSupported := releasesByMajorVersion[installedVersion]
		if installedVersion == majorVersion || (majorVersion == "" && isSupported) {
			return filepath.Dir(serverPath)
		}
	}
	return ""
}

// listInstalledServers returns the paths of the postgres binaries: the one on PATH, and then Debian's, newest first.
func listInstalledServers() []string {
	serverPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if executablePath, err := exec.LookPath("postgres"); err == nil {
		if resolvedPath, err := filepath.EvalSymlinks(executablePath); err == nil {
			serverPaths = append(serverPaths, resolvedPath)
		}
	}
	slices.Reverse(serverPaths)
	return serverPaths
}
