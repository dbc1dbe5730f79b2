package directory

import (
	"sync"

	"example.com/broker/internal/access"
)

// memo holds the values that a View derives from several entries. They are computed on first use, so that a new view
// costs nothing for the entries that no request reads. Only existing entries are stored, which bounds its size.
type memo struct {
	groupSettings syncMap[int64, *access.NamespaceSettings]
	topGroups     syncMap[int64, *access.TopGroup]
	// projects is keyed by normalized path and by decimal ID. The keys cannot collide, because a path has a slash.
	projects syncMap[string, *ResolvedProject]

	haltIndexOnce sync.Once
	haltIndex     map[haltKey][]Halt
}

// syncMap is a sync.Map with typed keys and values.
type syncMap[Key comparable, Value any] struct{ entries sync.Map }

// Load returns the value of key.
func (m *syncMap[Key, Value]) Load(key Key) (value Value, found bool) {
	stored, _ := m.entries.Load(key)
	value, found = stored.(Value)
	return value, found
}

// Store assigns value to key.
func (m *syncMap[Key, Value]) Store(key Key, value Value) { m.entries.Store(key, value) }
