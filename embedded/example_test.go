package embedded_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.Remove(dir)
	nobody := filepath.Join(dir, "atrium.sock")

	c, err := atrium.OpenWith(context.Background(), atrium.Options{Socket: nobody, Device: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Device().Name, "on a private server:", c.Socket() != nobody)
	// Output: cpu on a private server: true
}
