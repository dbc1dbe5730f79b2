package main

import (
	"fmt"
	"runtime/debug"
)

// release is the version of a release build. `make dist` sets it with a linker flag.
var release string

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("broker", getVersion())
	return err
}

// getVersion returns release if it is set, and otherwise the module version from the build information.
func getVersion() string {
	if release != "" {
		return release
	}
	if buildInfo, ok := debug.ReadBuildInfo(); ok && buildInfo.Main.Version != "" {
		return buildInfo.Main.Version
	}
	return "(devel)"
}
