package scene

import "math/bits"

// An instanceCache spares edits the look-up in a map, which scatters neighbouring ids over memory. An
// instance's place is the low bits of its id. The zero value is ready to use.
type instanceCache []*instance

// find returns instances[id].
func (c *instanceCache) find(instances map[InstanceID]*instance, id InstanceID) *instance {
	if len(*c) <= len(instances) {
		*c = make(instanceCache, 1<<bits.Len(uint(len(instances))))
	}
	place := c.place(id)
	if *place == nil || (*place).id != id {
		*place = instances[id]
	}
	return *place
}

// forget must be called for each id that leaves the map.
func (c *instanceCache) forget(id InstanceID) {
	if len(*c) > 0 {
		*c.place(id) = nil
	}
}

func (c *instanceCache) place(id InstanceID) **instance { return &(*c)[int(id)&(len(*c)-1)] }
