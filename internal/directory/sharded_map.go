package directory

import (
	"hash/maphash"
	"iter"
	"maps"
)

const shardCount = 256

var shardSeed = maphash.MakeSeed()

// shardedMap is a copy-on-write map of pointers. A clone shares every shard with the original until it writes to that
// shard, so a change to a clone copies one shard. The zero value is an empty map.
type shardedMap[Key comparable, Value any] struct {
	shards [shardCount]map[Key]*Value
	// isOwned reports which shards this map has created or copied, and may therefore modify.
	isOwned [shardCount]bool
}

func getShardIndex[Key comparable](key Key) uint64 {
	return maphash.Comparable(shardSeed, key) % shardCount
}

// get returns the value of key, or nil.
func (m *shardedMap[Key, Value]) get(key Key) *Value { return m.shards[getShardIndex(key)][key] }

// set assigns value to key, or deletes key if value is nil.
func (m *shardedMap[Key, Value]) set(key Key, value *Value) {
	index := getShardIndex(key)
	if !m.isOwned[index] {
		shard := maps.Clone(m.shards[index])
		if shard == nil {
			shard = map[Key]*Value{}
		}
		m.shards[index], m.isOwned[index] = shard, true
	}
	if value == nil {
		delete(m.shards[index], key)
	} else {
		m.shards[index][key] = value
	}
}

// clone returns a copy of m. m must not be modified afterwards.
func (m *shardedMap[Key, Value]) clone() shardedMap[Key, Value] {
	return shardedMap[Key, Value]{shards: m.shards}
}

// iterateValues yields the values in no particular order.
func (m *shardedMap[Key, Value]) iterateValues() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		for _, shard := range &m.shards {
			for _, value := range shard {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// indexedTable holds entries by primary key, and by a unique name. It is copy-on-write, like shardedMap.
type indexedTable[Key, Name comparable, Entry any] struct {
	byKey   shardedMap[Key, Entry]
	byName  shardedMap[Name, Entry]
	getName func(*Entry) Name
}

// setAll stores each of entries, and deletes each key whose entry is nil.
func (t *indexedTable[Key, Name, Entry]) setAll(entries map[Key]*Entry) {
	for key, entry := range entries {
		// Another of entries may already have taken over the old name.
		if old := t.byKey.get(key); old != nil && t.byName.get(t.getName(old)) == old {
			t.byName.set(t.getName(old), nil)
		}
		t.byKey.set(key, entry)
		if entry != nil {
			t.byName.set(t.getName(entry), entry)
		}
	}
}

// withChanges returns a table with the result of setAll(entries). It does not modify t.
func (t *indexedTable[Key, Name, Entry]) withChanges(entries map[Key]*Entry) *indexedTable[Key, Name, Entry] {
	if len(entries) == 0 {
		return t
	}
	changed := &indexedTable[Key, Name, Entry]{byKey: t.byKey.clone(), byName: t.byName.clone(), getName: t.getName}
	changed.setAll(entries)
	return changed
}

// newIndexedTable returns a table of entries, whose names getName returns.
func newIndexedTable[Key, Name comparable, Entry any](
	entries map[Key]*Entry, getName func(*Entry) Name,
) *indexedTable[Key, Name, Entry] {
	table := &indexedTable[Key, Name, Entry]{getName: getName}
	table.setAll(entries)
	return table
}
