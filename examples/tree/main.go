// Tree builds a search tree of ordinary pointers on the CPU, spread over two
// buffers. A kernel walks and changes it, and a second client reads it by name.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded" // a private server, if none is running
	"github.com/atrium-gpu/atrium/kernel"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

type node struct {
	left, right *node
	key, found  int32
}

// search looks for a random key, and counts the find in its node.
//
//atrium:kernel
func search(t kernel.Thread, root *node) {
	r := kernel.NewRand(1, 0, uint64(t.Index()))
	key := int32(r.Uint32() % keys)
	n := root
	for n.key != key {
		if key < n.key {
			n = n.left
		} else {
			n = n.right
		}
	}
	kernel.AtomicAdd(&n.found, 1)
}

const keys, searches = 1023, 100_000

// build links the nodes into a balanced tree whose keys count up from first.
func build(nodes []node, first int) *node {
	if len(nodes) == 0 {
		return nil
	}
	mid := len(nodes) / 2
	nodes[mid] = node{left: build(nodes[:mid], first), right: build(nodes[mid+1:], first+mid+1), key: int32(first + mid)}
	return &nodes[mid]
}

func (n *node) totals() (nodes, found int) {
	if n == nil {
		return 0, 0
	}
	leftNodes, leftFound := n.left.totals()
	rightNodes, rightFound := n.right.totals()
	return leftNodes + 1 + rightNodes, leftFound + int(n.found) + rightFound
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	c, err := atrium.Open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	top, errTop := atrium.Make[node](c, 1)
	rest, errRest := atrium.Make[node](c, keys-1)
	f, errFlow := c.NewFlow()
	if err := errors.Join(errTop, errRest, errFlow); err != nil {
		return err
	}
	const half = keys / 2
	root := &top.Slice()[0]
	*root = node{left: build(rest.Slice()[:half], 0), right: build(rest.Slice()[half:], half+1), key: half}
	// This is how a launch, or another client, knows where the pointers lead.
	if err := top.DependOn(rest); err != nil {
		return err
	}
	if err := launchSearch(f, searches, root); err != nil {
		return err
	}
	name := fmt.Sprint("tree-", os.Getpid())
	if err := c.Publish(name, top); err != nil { // waits for the kernel
		return err
	}
	return errors.Join(report(ctx, out, c.Socket(), name), c.Remove(name))
}

// report follows the same pointers, through a client of its own.
func report(ctx context.Context, out io.Writer, socket, name string) error {
	c, err := atrium.OpenWith(ctx, atrium.Options{Socket: socket})
	if err != nil {
		return err
	}
	defer c.Close()
	top, err := atrium.Lookup[node](c, name)
	if err != nil {
		return err
	}
	nodes, found := top.Slice()[0].totals()
	fmt.Fprintf(out, "%d nodes were found %d times\n", nodes, found)
	return nil
}
