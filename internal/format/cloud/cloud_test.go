package cloud_test

import (
	"io"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/format/cloud"
	"github.com/atrium-gpu/atrium/internal/format/pcd"
	"github.com/atrium-gpu/atrium/internal/format/ply"
)

const one, infinity = "\x00\x00\x80\x3f", "\x00\x00\x80\x7f"

// sample is a hit above a miss, with padding between the fields.
func sample() cloud.Cloud {
	return cloud.Cloud{
		Fields: []cloud.Field{{Name: "x", DType: "float32", Offset: 4}, {Name: "ring", DType: "uint16", Offset: 0}},
		Width:  1, Height: 2, Stride: 8, Data: []byte("AB.." + one + "CD.." + infinity),
	}
}

func TestPCDKeepsEveryPoint(t *testing.T) {
	var out strings.Builder
	want := "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS x ring\nSIZE 4 2\nTYPE F U\nCOUNT 1 1\n" +
		"WIDTH 1\nHEIGHT 2\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA binary\n" + one + "AB" + infinity + "CD"
	if err := pcd.Write(&out, sample()); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestPLYKeepsFinitePoints(t *testing.T) {
	var out strings.Builder
	want := "ply\nformat binary_little_endian 1.0\nelement vertex 1\nproperty float x\nproperty ushort ring\nend_header\n" + one + "AB"
	if err := ply.Write(&out, sample()); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestDenseMatchesTheData(t *testing.T) {
	c := sample()
	if c.Dense() {
		t.Error("a cloud with a miss is dense")
	}
	if c.Data, c.Height = c.Data[:8], 1; !c.Dense() {
		t.Error("a cloud of hits is not dense")
	}
}

func TestBadCloudsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(c *cloud.Cloud){
		"no fields":       func(c *cloud.Cloud) { c.Fields = nil },
		"printable ASCII": func(c *cloud.Cloud) { c.Fields[0].Name = "x\nDATA ascii" },
		"given twice":     func(c *cloud.Cloud) { c.Fields[1].Name = "x" },
		"is not one of":   func(c *cloud.Cloud) { c.Fields[0].DType = "int64" },
		"lies outside":    func(c *cloud.Cloud) { c.Fields[0].Offset = 5 },
		"are not 2 by 2":  func(c *cloud.Cloud) { c.Width = 2 },
	} {
		c := sample()
		spoil(&c)
		for _, err := range []error{pcd.Write(io.Discard, c), ply.Write(io.Discard, c)} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}
