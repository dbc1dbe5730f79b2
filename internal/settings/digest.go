package settings

import (
	"crypto/sha256"
	"fmt"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// A digest identifies the state of one setting or flow in one target. A form sends back the digest that it displayed,
// so that it cannot overwrite a later change, or apply to another project that has since received the same path.

// computeDigest returns the digest of key. It is the same for all keys that have no value in s.chain.
func (s scope) computeDigest(key access.SettingKey) string {
	return s.hashLayers("", func(values *access.SettingValues) string {
		scalar, _ := values.GetScalar(key)
		return fmt.Sprint(values.HasKey(key), scalar, values.Allowlists[key])
	})
}

// computeFlowDigest returns the digest of flow, which must have its FlowSetting and DefaultVersion.
func (s scope) computeFlowDigest(flow Flow) string {
	consumer := flow.Consumer
	entry := fmt.Sprint(consumer.ID, consumer.FlowID, flow.IsEnabled, []string{consumer.Version, flow.DefaultVersion})
	return s.hashLayers(entry, func(values *access.SettingValues) string {
		choice, isChosen := values.Flows[consumer.FlowID]
		return fmt.Sprint(isChosen, choice)
	})
}

// hashLayers returns a hash of prefix, of the namespaces in s.chain, and of the result of format for each layer.
func (s scope) hashLayers(prefix string, format func(*access.SettingValues) string) string {
	hash := sha256.New()
	fmt.Fprintln(hash, prefix)
	for _, namespace := range s.chain {
		fmt.Fprintf(hash, "%s %d %q %q\n",
			namespace.Kind, namespace.ID, format(&namespace.Stated), format(&namespace.SelfService))
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// newOutdatedError refuses a change to the setting or flow name, whose digest differs from the displayed one.
func newOutdatedError(name string) error {
	return brokererrors.NewInvalidField(name, "has changed since it was displayed, so check its current value")
}
