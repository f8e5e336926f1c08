package scene

import (
	"fmt"
	"slices"
	"testing"

	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

// A large table is written in chunks, into memory that earlier versions have used.
func TestALargeTableHoldsEachMemberAndNothingOld(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		w := NewWorld(s.Open(t), t.Name())
		defer w.Close()
		mesh := w.AddMesh(Box(1, 1, 1))
		colours := []MaterialID{0, w.AddMaterial(DefaultMaterial()), w.AddMaterial(DefaultMaterial())}
		const n = 4*chunkMembers + 7
		for i := range n {
			id := w.AddInstance(Instance{Name: fmt.Sprint("box", i*i), Mesh: mesh})
			w.setMaterials(w.instances[id], colours[i%3:])
		}
		for step := range 8 {
			spins := func(id InstanceID) bool { return step < 6 && id%5 == 0 }
			for id := InstanceID(n); id > 0; id-- {
				m := Motion{Transform: Translation(float64(id), float64(step), 0)}
				if spins(id) {
					m.Spin[2] = 1
				}
				if w.Move(id, m); spins(id) {
					w.SetLegs(id, []Leg{{Start: float64(id), Motion: m}})
				}
			}
			if err := w.Commit(int64(step)); err != nil {
				t.Fatal(err)
			}
			l := &w.layers[0]
			for slot := range n {
				id, r := InstanceID(slot+1), &l.records[slot]
				name, materials := fmt.Sprint("box", slot*slot), colours[slot%3:]
				if len(materials) == 1 {
					materials = nil
				}
				if got := string(l.name(slot)); got != name || !slices.Equal(r.materials, materials) || r.pivot.X != float64(id) {
					t.Fatalf("step %d: %s is named %q, with materials %v, at %v", step, name, got, r.materials, r.pivot)
				}
				if (r.rate != 0) != spins(id) || (len(r.legs) == 1 && r.legs[0].start == float32(id)) != spins(id) {
					t.Fatalf("step %d: %s spins at %v, with legs %v", step, name, r.rate, r.legs)
				}
			}
		}
	})
}

func TestEditsFindTheInstanceThatHasTheirIDNow(t *testing.T) {
	w := NewWorld(servertest.Start(t, "cpu").Open(t), t.Name())
	defer w.Close()
	first := w.AddInstance(Instance{})
	if err := w.Commit(0); err != nil {
		t.Fatal(err)
	}
	// Each discarded id is given out again, and some share the first's place in the cache.
	for label := uint32(1); label < 20; label++ {
		w.SetLabel(w.AddInstance(Instance{}), 99)
		w.Discard()
		id := w.AddInstance(Instance{})
		w.SetLabel(first, 100+label)
		w.SetLabel(id, label)
		a, _ := w.Instance(first)
		if b, _ := w.Instance(id); a.Label != 100+label || b.Label != label {
			t.Fatalf("instances %d and %d have the labels %d and %d", first, id, a.Label, b.Label)
		}
		w.Remove(id)
		if err := w.Commit(0); err != nil {
			t.Fatal(err)
		}
		if w.SetLabel(id, 1); w.Err() == nil {
			t.Fatalf("instance %d can be edited after its removal", id)
		}
		w.Discard()
	}
}
