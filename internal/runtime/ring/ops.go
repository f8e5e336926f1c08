package ring

import (
	"encoding/binary"
	"fmt"
)

// An Op is a kind of record. The numbers are fixed: a new one goes last.
type Op uint8

// The kinds of record, each with the view of its operands.
const (
	Launch     Op = iota + 1 // run a kernel: Head.Function, and the rest of the Record
	Upload                   // copy from the host to the device: TransferArgs
	Download                 // copy from the device to the host: TransferArgs
	Copy                     // copy within the device: CopyArgs
	Fill                     // repeat a pattern on the device: FillArgs
	After                    // wait for another flow: AfterArgs
	Signal                   // store Completed here, without waiting for later work
	StartTimer               // begin timing the flow's work
	StopTimer                // end that; Flow.Elapsed has the result
	Guard                    // the next launch must leave a range as it is: GuardArgs
	Verify                   // follows that launch; put back what it changed there, and fail if it did
	Print                    // follows a launch that Prints; hand the keeper what it printed
	Graph                    // the launches that follow may run as one graph: GraphArgs
	endOfOps
)

// Revision says how far the operations go: 1 has Graph and Counted.
const Revision = 1

// Flags of a record.
const (
	Generated uint8 = 1 << iota // Launch: the parameters begin with an abi.Header
	Always                      // Fill: it is safe to run twice, and is never skipped
	Strict                      // After: if that work failed, so does this flow
	Checked                     // After, with Strict: and likewise if it failed a check
	Prints                      // Launch: the kernel may call printf, and a Print comes next
	Counted                     // Launch: a word on the device says how many of its threads run: CountArgs
)

// A Head begins every record. Its operands are read and written only through
// the views in this file.
type Head struct {
	size    uint32 // of the whole record
	Op      Op
	Flags   uint8
	_       uint16
	a, b, c uint64
}

// Function returns the keeper's number for the kernel of a Launch.
func (h *Head) Function() uint32 { return uint32(h.a) }

// SetFunction names the kernel of a Launch.
func (h *Head) SetFunction(id uint32) { h.a = uint64(id) }

// TransferArgs are the operands of an Upload or a Download: two addresses, and a size in bytes.
type TransferArgs struct{ Device, Host, Size uint64 }

// Head returns an Upload or a Download.
func (t TransferArgs) Head(op Op) Head { return Head{Op: op, a: t.Device, b: t.Host, c: t.Size} }

// Transfer returns the operands of an Upload or a Download.
func (h *Head) Transfer() TransferArgs { return TransferArgs{Device: h.a, Host: h.b, Size: h.c} }

// CopyArgs are the operands of a Copy: two device addresses, and a size in bytes.
type CopyArgs struct{ To, From, Size uint64 }

// Head returns a Copy.
func (c CopyArgs) Head() Head { return Head{Op: Copy, a: c.To, b: c.From, c: c.Size} }

// Copy returns the operands of a Copy.
func (h *Head) Copy() CopyArgs { return CopyArgs{To: h.a, From: h.b, Size: h.c} }

// FillArgs are the operands of a Fill.
type FillArgs struct {
	To, Size uint64 // a device address, and a size in bytes
	Pattern  uint32 // its low Width bytes are repeated
	Width    uint32
}

// Head returns a Fill. The pattern and its width share one operand.
func (f FillArgs) Head() Head {
	return Head{Op: Fill, a: f.To, b: uint64(f.Pattern) | uint64(f.Width)<<32, c: f.Size}
}

// Fill returns the operands of a Fill.
func (h *Head) Fill() FillArgs {
	return FillArgs{To: h.a, Pattern: uint32(h.b), Width: uint32(h.b >> 32), Size: h.c}
}

// Bytes returns the pattern as it lies in memory, for a fill that device.CheckFill takes.
func (f FillArgs) Bytes() []byte { return binary.LittleEndian.AppendUint32(nil, f.Pattern)[:f.Width] }

// Zero returns a Fill that clears device memory, and is never skipped.
func Zero(addr, size uint64) Head {
	h := FillArgs{To: addr, Size: size, Width: 1}.Head()
	h.Flags = Always
	return h
}

// GuardArgs are the operands of a Guard: a device address, and a size in bytes.
type GuardArgs struct{ Address, Size uint64 }

// Head returns a Guard.
func (g GuardArgs) Head() Head { return Head{Op: Guard, a: g.Address, c: g.Size} }

// Guard returns the operands of a Guard.
func (h *Head) Guard() GuardArgs { return GuardArgs{Address: h.a, Size: h.c} }

// AfterArgs are the operands of an After: a flow's index, and the position that it must complete.
type AfterArgs struct{ Flow, Position uint64 }

// Head returns an After, whose flags are 0, Strict, or Strict and Checked.
func (a AfterArgs) Head(flags uint8) Head {
	return Head{Op: After, Flags: flags, a: a.Flow, b: a.Position}
}

// After returns the operands of an After.
func (h *Head) After() AfterArgs { return AfterArgs{Flow: h.a, Position: h.b} }

// MaxGraph is the most launches in a Graph.
const MaxGraph = 64

// GraphArgs are the operands of a Graph: a number that the owner repeats when the kernels do, and how many launches follow.
type GraphArgs struct{ Key, Launches uint64 }

// Head returns a Graph.
func (g GraphArgs) Head() Head { return Head{Op: Graph, a: g.Key, b: g.Launches} }

// Graph returns the operands of a Graph.
func (h *Head) Graph() GraphArgs { return GraphArgs{Key: h.a, Launches: h.b} }

// CountArgs are the further operands of a Launch that is Counted.
type CountArgs struct {
	Address uint64
	Width   uint32 // 4 or 8 bytes
}

// SetCount makes a Launch Counted.
func (h *Head) SetCount(c CountArgs) {
	h.Flags, h.b, h.c = h.Flags|Counted, c.Address, uint64(c.Width)
}

// Count returns the operands of a Launch that is Counted.
func (h *Head) Count() CountArgs {
	return CountArgs{Address: h.b, Width: uint32(h.c)}
}

// Threads returns how many threads run, given the word's bytes, the most that the launch has, and the number in a block.
func (c CountArgs) Threads(word []byte, most, block int64) (int64, error) {
	count := int64(binary.LittleEndian.Uint32(word))
	if c.Width == 8 {
		count = int64(binary.LittleEndian.Uint64(word))
	}
	if count < 0 || count > most {
		var inBlocks string // a block kernel's launcher is given these
		if most%block == 0 {
			inBlocks = fmt.Sprintf(". Its most is %d blocks of %d threads, and a count is of threads", most/block, block)
		}
		return 0, fmt.Errorf("a launch of at most %d threads found the count %d at %#x%s", most, count, c.Address, inBlocks)
	}
	return count, nil
}
