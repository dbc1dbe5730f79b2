package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
)

func TestNewHaltTarget_AcceptsMatchingScopeAndName(t *testing.T) {
	for halt, expected := range map[directory.Halt]admin.HaltTarget{
		{Scope: directory.HaltGroup, Name: "acme"}:        {Group: "acme"},
		{Scope: directory.HaltFlow, Name: "triage"}:       {Flow: "triage"},
		{Scope: directory.HaltProject, Name: "acme/shop"}: {Project: "acme/shop"},
		{Scope: directory.HaltUser, Name: "developer"}:    {User: "developer"},
		{Scope: directory.HaltEverything}:                 {},
	} {
		actual, err := newHaltTarget(halt.Scope, halt.Name)
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
}

func TestNewHaltTarget_RejectsAmbiguousForm(t *testing.T) {
	for _, halt := range []directory.Halt{
		{},
		{Scope: directory.HaltGroup},
		{Scope: directory.HaltFlow},
		{Scope: directory.HaltProject},
		{Scope: directory.HaltUser},
		{Scope: "unknown", Name: "acme"},
		{Scope: directory.HaltEverything, Name: "acme"},
	} {
		_, err := newHaltTarget(halt.Scope, halt.Name)
		assert.ErrorContains(t, err, "must be given for a group, a project, a flow or a person", halt)
	}
}
