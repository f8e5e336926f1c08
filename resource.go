package atrium

import (
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// A Resource is one reference to a counted thing: a [*Buffer], [*Event],
// [*Module] or [*Handle].
type Resource interface {
	// Release drops the reference. Repeating it is harmless.
	Release()
	reference() *ref
}

// A ref is the common part of resources.
type ref struct {
	c    *Client
	o    *object      // nil once released; guarded by c.mu
	done *atomic.Bool // in debug mode, set on release
}

// refer makes r a new reference to o. owner is the value that r lies in.
func refer[T any](c *Client, o *object, owner *T, r *ref) {
	o.node.Hold()
	r.c, r.o = c, o
	if !c.debug {
		return
	}
	r.done = new(atomic.Bool)
	done, life, what, stack := r.done, c.life, o.String(), string(debug.Stack())
	runtime.AddCleanup(owner, func(struct{}) {
		// Its slice may still be in use, so the memory stays.
		if !done.Load() && life.Err() == nil {
			slog.Warn("atrium: a reference was collected without a Release", "resource", what, "made at", stack)
		}
	}, struct{}{})
}

// release reports whether this call was the one that dropped the reference.
func (r *ref) release() bool {
	if r == nil || r.c == nil {
		return false
	}
	c := r.c
	c.mu.Lock()
	o := r.o
	if o != nil && !c.closed {
		c.drop(o)
	}
	if r.o = nil; r.done != nil {
		r.done.Store(true)
	}
	c.unlock()
	return o != nil
}

// with calls do under the client's lock, and keeps the object even if do lets go of that.
func (r *ref) with(do func(*Client, *object) error) error {
	o, err := r.lock()
	if err != nil {
		return err
	}
	c := r.c
	defer c.unlock()
	defer c.keep(o)()
	return do(c, o)
}

// keep holds objects until the function that it returns is called.
func (c *Client) keep(objects ...*object) func() {
	for _, o := range objects {
		o.node.Hold()
	}
	return func() {
		for _, o := range objects {
			c.drop(o)
		}
	}
}

// lock takes the client's lock and returns the object, unless either has ended.
func (r *ref) lock() (*object, error) {
	if r == nil || r.c == nil {
		return nil, errorf(ErrArgument, "the resource is nil")
	}
	if err := r.c.lock(); err != nil {
		return nil, err
	}
	if r.o == nil {
		r.c.mu.Unlock()
		return nil, errorf(ErrReleased, "the resource has been released")
	}
	return r.o, nil
}

// objectOf returns what a resource of this client refers to.
func (c *Client) objectOf(resource Resource) (*object, error) {
	var r *ref
	if resource != nil {
		r = resource.reference()
	}
	switch {
	case r == nil || r.c == nil:
		return nil, errorf(ErrArgument, "the resource is nil")
	case r.c != c:
		return nil, errorf(ErrArgument, "the resource belongs to another client; publish it, and look it up in this one")
	case r.o == nil:
		return nil, errorf(ErrReleased, "the resource has been released")
	}
	return r.o, nil
}

func (c *Client) objectsOf(resources []Resource) ([]*object, error) {
	objects := make([]*object, len(resources))
	for i, resource := range resources {
		var err error
		if objects[i], err = c.objectOf(resource); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (r *ref) dependOn(resources []Resource) error {
	return r.with(func(c *Client, o *object) error {
		deps, err := c.objectsOf(resources)
		if err == nil {
			err = c.checkDependencies(o, deps)
		}
		if err == nil && o.id != 0 {
			defer c.keep(deps...)()
			err = c.dependShared(o, deps)
		}
		for i := 0; i < len(deps) && err == nil; i++ {
			c.graph.Depend(&o.node, &deps[i].node)
		}
		return err
	})
}

func (c *Client) checkDependencies(o *object, deps []*object) error {
	if o.frozen {
		return errorf(ErrReadOnly, "%v is read-only and gains no dependencies", o)
	}
	for _, dep := range deps {
		if dep.sealed {
			continue
		}
		if err := c.graph.CheckCycle(&o.node, &dep.node); err != nil {
			return errorf(ErrArgument, "%v", err)
		}
	}
	return nil
}
