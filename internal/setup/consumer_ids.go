package setup

import (
	"fmt"
	"hash/crc32"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// A generated consumer ID is far above the IDs that operators choose, and fits in 32 bits.
const (
	minGeneratedConsumerID   = 1_000_000_000
	generatedConsumerIDCount = 1_000_000_000
)

// pendingConsumer is a consumer whose entry omits the ID.
type pendingConsumer struct {
	consumer    *access.Consumer
	kind        access.NamespaceKind
	namespaceID int64
}

// assignConsumerIDs sets the ID of each consumer of groups and projects that has none. A consumer keeps the ID with which
// its flow is stored in the same namespace. Otherwise the ID is a hash of both, so that it is the same in every database.
func (r *resolver) assignConsumerIDs(groups []pendingGroup, projects []pendingProject) {
	var pending []pendingConsumer
	for _, group := range groups {
		pending = appendPendingConsumers(pending, access.NamespaceGroup, &group.group.Namespace)
	}
	for _, project := range projects {
		pending = appendPendingConsumers(pending, access.NamespaceProject, &project.project.Namespace)
	}
	if len(pending) == 0 {
		return
	}
	isUsed := map[int64]bool{0: true}
	for _, consumer := range listConsumers(r.result) {
		isUsed[consumer.ID] = true
	}
	// The stored IDs are assigned first, so that no generated ID displaces one.
	for _, p := range pending {
		if id := p.findStoredID(r.stored); !isUsed[id] {
			p.consumer.ID, isUsed[id] = id, true
		}
	}
	for _, p := range pending {
		if p.consumer.ID != 0 {
			continue
		}
		hash := crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %d %d", p.kind, p.namespaceID, p.consumer.FlowID))
		id := minGeneratedConsumerID + int64(hash%generatedConsumerIDCount)
		for isUsed[id] {
			id++
		}
		p.consumer.ID, isUsed[id] = id, true
	}
}

func appendPendingConsumers(
	pending []pendingConsumer, kind access.NamespaceKind, namespace *directory.Namespace,
) []pendingConsumer {
	for _, consumers := range [][]access.Consumer{namespace.Consumers, namespace.AvailableConsumers} {
		for i := range consumers {
			if consumers[i].ID == 0 {
				pending = append(pending, pendingConsumer{consumer: &consumers[i], kind: kind, namespaceID: namespace.ID})
			}
		}
	}
	return pending
}

// findStoredID returns the ID of the consumer in stored that has the namespace and the flow of p, or 0.
func (p pendingConsumer) findStoredID(stored *directory.Entries) int64 {
	namespace := findNamespace(stored, p.kind, p.namespaceID)
	if namespace == nil {
		return 0
	}
	for _, consumer := range slices.Concat(namespace.Consumers, namespace.AvailableConsumers) {
		if consumer.FlowID == p.consumer.FlowID {
			return consumer.ID
		}
	}
	return 0
}

// findNamespace returns the group or the project in entries that has the given kind and id, or nil.
func findNamespace(entries *directory.Entries, kind access.NamespaceKind, id int64) *directory.Namespace {
	if group := entries.Groups[id]; group != nil && kind == access.NamespaceGroup {
		return &group.Namespace
	}
	if project := entries.Projects[id]; project != nil && kind == access.NamespaceProject {
		return &project.Namespace
	}
	return nil
}
