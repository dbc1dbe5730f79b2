//go:build sandbox

package integration

import "testing"

func TestSandbox_RemediesWork(t *testing.T) { runRemedyCases(t, listSandboxRemedyCases()) }
