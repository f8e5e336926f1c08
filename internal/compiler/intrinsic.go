package compiler

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/atrium-gpu/atrium/kernel"
)

// An intrinsic is a function whose Go body is not translated, because a device
// has an instruction for it, or because it needs the caller's line.

// pureIntrinsics have no effect and cannot fail. In each, %s stands for the arguments.
var pureIntrinsics = func() map[string]string {
	m := map[string]string{
		"kernel.FMA":           "AT_MATH(fmaf)(%s)",
		"kernel.Min":           "at_fminf(%s)",
		"kernel.Max":           "at_fmaxf(%s)",
		"kernel.Abs":           "AT_MATH(fabsf)(%s)",
		"kernel.Copysign":      "AT_MATH(copysignf)(%s)",
		"rough.Reciprocal":     "at_rough_reciprocal(%s)",
		"math.FMA":             "AT_MATH(fma)(%s)",
		"math.Pow":             "AT_MATH(pow)(%s)", // its Go body is recursive
		"math.Copysign":        "AT_MATH(copysign)(%s)",
		"math.Float32bits":     "at_bitsf(%s)",
		"math.Float64bits":     "at_bits(%s)",
		"math.Float32frombits": "at_frombitsf(%s)",
		"math.Float64frombits": "at_frombits(%s)",
	}
	for name, single := range singlePrecision {
		m[name] = "AT_MATH(" + strings.TrimSuffix(single, "f") + ")(%s)"
	}
	for suffix, width := range map[string]int{"8": 8, "16": 16, "32": 32, "64": 64, "": 64} {
		word := max(width, 32)
		m["bits.Len"+suffix] = fmt.Sprintf("(i64)(%d-at_clz%[1]d(%%s))", word)
		m["bits.OnesCount"+suffix] = fmt.Sprintf("(i64)at_ones%d(%%s)", word)
		m["bits.Reverse"+suffix] = fmt.Sprintf("(at_reverse%d(%%s)>>%d)", word, word-width)
		m["bits.TrailingZeros"+suffix] = fmt.Sprintf("(i64)at_ctz%d(%%s)", word)
		if width < word {
			m["bits.TrailingZeros"+suffix] = fmt.Sprintf("(i64)at_ctz32(%%s|%d)", 1<<width)
		}
	}
	return m
}()

// singlePrecision holds the functions whose result for a float32, rounded to
// float32, is what their single-precision twin in C returns.
var singlePrecision = map[string]string{
	"math.Abs":         "fabsf",
	"math.Ceil":        "ceilf",
	"math.Floor":       "floorf",
	"math.RoundToEven": "rintf",
	"math.Sqrt":        "sqrtf",
	"math.Trunc":       "truncf",
}

// gpuInstructions are translated as they are written, but a GPU has an instruction for each.
var gpuInstructions = map[string]string{"kernel.ToFloat16": "at_to_half", "kernel.Float16.Float32": "at_from_half"}

var atomicName = regexp.MustCompile(`^(?:kernel\.Atomic(\w+)|atomic\.(Add|And|Or|Load|Store|Swap|CompareAndSwap)(?:Int32|Int64|Uint32|Uint64|Uintptr))$`)

func isAtomic(name string) bool {
	return strings.Contains(name, "tomic") && atomicName.MatchString(name)
}

// intrinsicName returns the short name of fn if it is an intrinsic, and otherwise "".
func intrinsicName(fn *ssa.Function) string {
	if fn == nil || fn.Object() == nil || fn.Object().Pkg() == nil || fn.Synthetic != "" && fn.Origin() == nil {
		return "" // a wrapper is translated, and calls the intrinsic
	}
	switch fn.Object().Pkg().Path() {
	case kernelPath, modulePath + "/internal/rough", "math", "math/bits", "sync/atomic":
		name := shortName(fn)
		ofBlocks := name == "kernel.Block.Each" || name == "kernel.Private.Of" || collectives[name] != ""
		if ofBlocks || pureIntrinsics[name] != "" || name == "kernel.Load" || strings.HasPrefix(name, "kernel.Stack.") || isAtomic(name) {
			return name
		}
	}
	return ""
}

func (f *cFunction) pureCall(call *ssa.Call) string {
	args := f.values(call.Call.Args)
	builtin, ok := call.Call.Value.(*ssa.Builtin)
	if !ok {
		return fmt.Sprintf(pureIntrinsics[intrinsicName(call.Call.StaticCallee())], strings.Join(args, ","))
	}
	switch builtin.Name() {
	case "complex":
		return f.types.name(call.Type()) + "_of(" + args[0] + "," + args[1] + ")"
	case "real", "imag":
		return args[0] + "." + builtin.Name()[:2]
	}
	t := call.Call.Args[0].Type()
	if name := builtin.Name(); name == "len" || name == "cap" {
		if isSlice(t) {
			return args[0] + "." + name
		} else if isPointer(t) {
			t = elem(t)
		}
		return fmt.Sprint(arrayLength(t), "ll")
	}
	function := "at_" + builtin.Name()
	if typ := f.types.name(t); typ == "float" {
		function += "f"
	} else if bitSize(t) < 32 {
		function += "_i32"
	} else if typ != "double" {
		function += "_" + typ
	}
	text := args[0]
	for _, arg := range args[1:] {
		text = function + "(" + text + "," + arg + ")"
	}
	return text
}

func (f *cFunction) load(block *ssa.BasicBlock, slice, index ssa.Value, result string) {
	s, i := f.value(slice), f.value(index)
	width := "u64,0x7fffffffffffffffll"
	if t := index.Type(); bitSize(t) <= 32 && isUnsigned(t) {
		width = "u32,0xffffffffll"
	} else if bitSize(t) <= 32 {
		width = "u32,0x80000000ll"
	}
	site, unaligned := f.site(f.pos, indexCause), f.site(f.pos, "panic: kernel.Load: the element is not aligned to 16 bytes")
	switch part, ok := slice.(*ssa.Slice); {
	case knownInRange(block, slice, index):
		f.print("AT_CHECK((u64)%s.p%%16==0,%d,0,0)", s, unaligned)
	case ok && isPointer(part.X.Type()):
		// Against an array's constant length, a separate range check often folds away.
		f.print("AT_INDEX(%s,%s.len,%d)AT_CHECK((u64)%[2]s.p%%16==0,%[4]d,0,0)", i, s, site, unaligned)
	default:
		f.print("AT_ALIGNED(%s,%s,%s,%d,%d)", width, s, i, site, unaligned)
	}
	f.checkDeclared(slice, s+".p+"+i)
	f.print("%sAT_LOAD(%s.p+(%s)%s);", result, s, width[:3], i)
}

// knownInRange reports whether the only way into a block is by the condition
// index < uint32(len(slice)), as the body of a loop may have it.
func knownInRange(block *ssa.BasicBlock, slice, index ssa.Value) bool {
	if len(block.Preds) != 1 || block.Preds[0].Succs[0] != block {
		return false
	}
	before := block.Preds[0].Instrs
	branch, ok := before[len(before)-1].(*ssa.If)
	if !ok {
		return false
	}
	less, ok := branch.Cond.(*ssa.BinOp)
	if !ok || less.Op != token.LSS || less.X != index || !isUnsigned(index.Type()) {
		return false
	}
	limit, ok := less.Y.(*ssa.Convert)
	if !ok {
		return false
	}
	length, ok := limit.X.(*ssa.Call)
	if !ok {
		return false
	}
	builtin, ok := length.Call.Value.(*ssa.Builtin)
	return ok && builtin.Name() == "len" && length.Call.Args[0] == slice
}

func (f *cFunction) stack(method string, operands []ssa.Value, result string) {
	s := f.lvalue(operands[0])
	switch method {
	case "Len":
		f.print("%s%s.n;", result, s)
	case "Empty":
		f.print("%s%s.n==0;", result, s)
	case "Reset":
		f.print("%s.n=0;", s)
	case "Push":
		f.require(fmt.Sprintf("%s.n<%d", s, kernel.StackDepth), "panic: kernel.Stack: push on a full stack")
		f.print("%s.items[%[1]s.n++]=%s;", s, f.value(operands[1]))
	case "Pop":
		f.require(s+".n!=0", "panic: kernel.Stack: pop from an empty stack")
		f.print("%s%s.items[--%[2]s.n];", result, s)
	case "Step":
		// The top is read whether or not it is wanted, so that a GPU need neither branch nor wait for it.
		f.print("{bool push=%s,pop=%s;pop&=!push;%s *end=%s.items+(u32)%[4]s.n;%[3]s top=end[-1];", f.value(operands[3]), f.value(operands[4]), f.types.name(operands[1].Type()), s)
		f.print("if(push)*end=%s;%s.n=AT_UP_DOWN(%[2]s.n,push,pop);", f.value(operands[2]), s)
		f.require(fmt.Sprintf("(u32)%s.n<=%d", s, kernel.StackDepth), "panic: kernel.Stack: a step past the top or the bottom of the stack")
		f.print("%sAT_SELECT(pop,top,%s);}", result, f.value(operands[1]))
	}
}

func (f *cFunction) atomic(name string, operands []ssa.Value, result string) {
	match := atomicName.FindStringSubmatch(name)
	operation, ordered := match[1]+match[2], match[2] != ""
	t := elem(operands[0].Type()).Underlying().(*types.Basic)
	word := fmt.Sprint("u", bitSize(t))
	if operation == "Min" || operation == "Max" || isFloat(t) {
		word = f.types.name(t)
	}
	args := []string{"(" + word + "*)" + f.inGlobalMemory(operands[0], f.value(operands[0]))}
	for _, operand := range operands[1:] {
		args = append(args, "("+word+")"+f.value(operand))
	}
	function := map[string]string{
		"Load": "get", "Add": "add", "And": "and", "Or": "or",
		"Exchange": "swap", "Swap": "swap", "Store": "swap",
		"CAS": "cas_" + word, "CompareAndSwap": "cas_" + word,
		"Min": "lower_" + word, "Max": "raise_" + word,
	}[operation]
	if isFloat(t) {
		f.need(floatPrelude)
		function += "_" + word
	}
	text := fmt.Sprintf("%sat_%s(%s)", result, function, strings.Join(args, ","))
	if ordered { // package sync/atomic orders the accesses around it, and its Add returns the new value
		if operation == "Add" {
			text += "+" + args[1]
		}
		text = "at_fence();" + text + ";at_fence()"
	}
	how := touchAtomic | touchWrite
	if operation == "Load" {
		how = touchAtomic
	}
	f.touch(operands[0], f.value(operands[0]), "1", how)
	if f.frame.level != blockLevel {
		f.print("%s;", text)
		return
	}
	// Between phases one thread does it, and hands the result to the others through shared memory.
	if result == "" {
		f.print("AT_LEADER{%s;}", text)
		return
	}
	f.step(effect{writes: sharedMemory})
	f.print("AT_LEADER{%s;}AT_BROADCAST(%s)", text, strings.TrimSuffix(result, "="))
	f.step(effect{reads: sharedMemory})
}
