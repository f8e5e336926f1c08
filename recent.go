package atrium

// recent is the small private buffers that ended last, oldest first. Programs make
// the same temporaries again and again, so each keeps its block and its place in
// the index for a while. They count as free, and have no references.
type recent []*object

const (
	maxRecent     = 4
	maxRecentSize = 16 << 10 // larger blocks that stay apart from their free neighbours fragment an arena
)

// inUse returns the bytes of an arena that are not free or recent.
func (c *Client) inUse(a *arena) uint64 {
	used := a.Used()
	for _, o := range c.recent {
		if o.block.Region == a {
			used -= o.block.Size
		}
	}
	return used
}

// remember takes a buffer in an arena that has ended.
func (c *Client) remember(o *object) {
	if len(c.recent) == maxRecent {
		c.forget(c.takeRecent(0))
	}
	c.recent = append(c.recent, o)
	c.vacate(o.block.Region, o.block.Size)
}

// revive takes back the latest buffer whose block suits size bytes, or returns nil. The caller renews it.
func (c *Client) revive(size uint64, device int, deviceOnly bool) *object {
	if size == 0 || size > maxRecentSize {
		return nil
	}
	h := c.heapFor(device, deviceOnly)
	rounded := h.Round(size)
	for i := len(c.recent) - 1; i >= 0; i-- {
		if block := c.recent[i].block; block.Size == rounded && block.Region.Value == h {
			o := c.takeRecent(i)
			c.occupy(block)
			return o
		}
	}
	return nil
}

func (c *Client) takeRecent(i int) *object {
	o, last := c.recent[i], len(c.recent)-1
	if i < last {
		copy(c.recent[i:], c.recent[i+1:])
	}
	c.recent = c.recent[:last]
	return o
}

func (c *Client) forget(o *object) {
	c.index.Remove(o.memory.Lo, o.size())
	o.block.Region.Value.Free(o.block)
	c.recycle(o)
}

func (c *Client) forgetRecent() {
	for len(c.recent) > 0 {
		c.forget(c.takeRecent(len(c.recent) - 1))
	}
}
