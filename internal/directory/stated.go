package directory

import (
	"maps"
	"slices"

	"example.com/broker/internal/access"
)

// GetStatedSwitches returns the boolean settings that the setup file states for g, among access.SwitchDefaults.
func (g *Group) GetStatedSwitches() map[access.SettingKey]bool {
	if g.Settings == nil {
		return nil
	}
	return g.selectStatedSwitches(g.Settings.GetSwitchFields())
}

// GetStatedSwitches returns the boolean settings that the setup file states for p, among access.SwitchDefaults.
func (p *Project) GetStatedSwitches() map[access.SettingKey]bool {
	return p.selectStatedSwitches(map[access.SettingKey]*bool{access.SettingDuo: &p.Duo})
}

// getStatedAllowlists returns the allowlists that the setup file states for g.
func (g *Group) getStatedAllowlists() map[access.SettingKey]access.IDAllowlist {
	if g.Settings == nil {
		return nil
	}
	stated := map[access.SettingKey]access.IDAllowlist{
		access.SettingSeats: g.Settings.Seats, access.SettingFoundationalAllowlist: g.Settings.FoundationalAllowlist,
	}
	maps.DeleteFunc(stated, func(_ access.SettingKey, ids access.IDAllowlist) bool { return ids == nil })
	return stated
}

// selectStatedSwitches returns the values of those fields that differ from their defaults or are in n.StatedDefaults.
func (n *Namespace) selectStatedSwitches(fields map[access.SettingKey]*bool) map[access.SettingKey]bool {
	var stated map[access.SettingKey]bool
	for key, value := range fields {
		if *value != access.SwitchDefaults[key] || slices.Contains(n.StatedDefaults, key) {
			if stated == nil {
				stated = map[access.SettingKey]bool{}
			}
			stated[key] = *value
		}
	}
	return stated
}
