package tool_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/tool"
)

// namePoolSize is small, so that aliases, native names and prefixed names collide.
const namePoolSize = 6

func pickRandom[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// generateName returns prefix followed by a random index into the pool.
func generateName(random *rand.Rand, prefix string) string {
	return fmt.Sprint(prefix, random.IntN(namePoolSize))
}

func generateToolName(random *rand.Rand) string {
	return generateName(random, pickRandom(random, "tool", "alias", "gitlab_alias"))
}

func generateCatalog(random *rand.Rand) *tool.Catalog {
	var definitions []tool.Definition
	for i := range 1 + random.IntN(5) {
		definition := tool.Definition{
			Name:     tool.ServedName(fmt.Sprint("tool", i)),
			ReadOnly: pickRandom(random, true, false),
			Audience: tool.AudienceSessions,
		}
		for range random.IntN(3) {
			alias := generateToolName(random)
			if random.IntN(4) == 0 {
				alias = string(definition.Name.ToClaimName())
			}
			definition.Aliases = append(definition.Aliases, tool.ServedName(alias))
		}
		definitions = append(definitions, definition)
	}
	nativeTools := map[tool.NativeName]bool{}
	for range namePoolSize {
		nativeTools[tool.NativeName(generateToolName(random))] = pickRandom(random, true, false)
	}
	return tool.NewCatalog(definitions, nativeTools)
}

func generateRules(random *rand.Rand) tool.Rules {
	rules := tool.Rules{}
	for range random.IntN(4) {
		name := generateName(random, pickRandom(random, "tool", "alias", "gitlab_alias", "gitlab_tool"))
		rules[tool.ConfiguredName(name)] = pickRandom(random, tool.Allow, tool.Ask, tool.Deny, tool.Deny)
	}
	return rules
}

func listNames(definition *tool.Definition) []tool.ServedName {
	return append([]tool.ServedName{definition.Name}, definition.Aliases...)
}

// expectDenied is the reference implementation: definition is denied if a rule denies any name that a client could use
// for it and for no other tool.
func expectDenied(set tool.Set, definition *tool.Definition) bool {
	hasDenyRule := func(name tool.ConfiguredName) bool {
		return set.Policy.Group[name] == tool.Deny || set.Policy.Project[name] == tool.Deny
	}
	return slices.ContainsFunc(listNames(definition), func(name tool.ServedName) bool {
		prefixedName := name.ToClaimName()
		isOtherTool := slices.Contains(set.Catalog.ListNativeTools(), tool.NativeName(prefixedName)) ||
			set.Catalog.FindServedTool(tool.ServedName(prefixedName)) != nil
		prefixedNameApplies := name == definition.Name || !isOtherTool
		return hasDenyRule(tool.ConfiguredName(name)) ||
			prefixedNameApplies && hasDenyRule(tool.ConfiguredName(prefixedName))
	})
}

func TestSet_ExcludesExactlyTheDeniedTools(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 8))
	deniedCount := 0
	for range 3000 {
		set := tool.Set{
			Catalog: generateCatalog(random),
			Policy:  tool.Policy{Group: generateRules(random), Project: generateRules(random)},
		}
		config := set.BuildClientConfig()
		claimNames := slices.Concat(config.Claim.Allow, config.Claim.Ask, config.Claim.Deny)
		distinctNames := slices.Compact(slices.Sorted(slices.Values(claimNames)))
		require.Len(t, distinctNames, len(claimNames), "the lists of the claim must be disjoint")

		for _, definition := range set.Catalog.ListServedTools() {
			isDenied := expectDenied(set, definition)
			message := fmt.Sprintf("%+v under %+v", definition, set.Policy)
			require.Equal(t, isDenied, set.DecideCall(tool.Call{Served: definition.Name}).Effect == tool.Deny, message)
			require.Equal(t, isDenied, slices.Contains(config.Claim.Deny, definition.Name.ToClaimName()), message)
			require.Equal(t, !isDenied, slices.Contains(set.ListOfferedTools(), definition), message)
			require.Equal(t, !isDenied, config.Tools == nil || slices.Contains(config.Tools, definition.Name), message)
			for _, name := range listNames(definition) {
				require.Same(t, definition, set.Catalog.FindServedTool(name), message)
				require.Equal(t, !isDenied && definition.ReadOnly, slices.Contains(config.Header, name), message)
				require.False(t, isDenied && slices.Contains(config.PreApproved, name), message)
			}
			if isDenied {
				deniedCount++
			}
		}
	}
	require.Greater(t, deniedCount, 500)
}
