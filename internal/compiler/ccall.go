package compiler

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// The translation of calls, and of the function values and interfaces that they go through.

// call writes a call that may have an effect, or may fail.
func (f *cFunction) call(call *ssa.Call) {
	operands := callArguments(call)
	var result string
	if name := f.variables[call]; name != "" {
		result = name + "="
	}
	callee := call.Call.StaticCallee()
	switch name := intrinsicName(callee); {
	case isBuiltin(call, "ssa:wrapnilchk"):
		f.checkPointer(operands[0], call.Block())
		f.print("%s%s;", result, f.value(operands[0]))
	case isBuiltin(call, "copy", "clear"):
		f.copyOrClear(operands, f.value(operands[0]), result)
	case isBuiltin(call, "append"):
		f.appendWithin(operands, result)
	case isPrint(call):
		f.writePrint(call)
	case callee == nil:
		f.checkCallable(call.Call.Value)
		f.print("%s", f.dispatch(call, call.Call.Value, f.values(operands), result))
	case isPhase(call):
		f.phase(call)
	case name == "kernel.Private.Of":
		f.private(call, result)
	case collectives[name] != "":
		f.collective(collectives[name], call)
	case name == "kernel.Load":
		f.load(call.Block(), operands[0], operands[1], result)
	case isAtomic(name):
		f.checkPointer(operands[0], call.Block())
		f.atomic(name, operands, result)
	case name != "":
		f.checkPointer(operands[0], call.Block())
		f.stack(strings.TrimPrefix(name, "kernel.Stack."), operands, result)
	default:
		if callerChecksReceiver(callee) {
			f.checkPointer(operands[0], call.Block())
		}
		f.print("%s%s;", result, f.callText(f.frame.callees[call][0], f.values(operands)))
	}
}

// callText calls a frame's function, and lends it the variables that it makes for its callers.
func (f *cFunction) callText(inner *frame, args []string) string {
	if format := pureIntrinsics[intrinsicName(inner.fn)]; format != "" {
		return fmt.Sprintf(format, strings.Join(args, ","))
	}
	args = slices.Insert(slices.Clone(args), 0, "c")
	for _, local := range inner.borrowed {
		if !local.shared {
			args = append(args, "&"+f.places[local])
		}
	}
	if f.prints {
		args = append(args, "printed")
	}
	return f.functionNames[inner] + "(" + strings.Join(args, ",") + ")"
}

func (f *cFunction) checkCallable(value ssa.Value) {
	switch value.(type) {
	case *ssa.Function, *ssa.MakeClosure, *ssa.MakeInterface:
	default:
		f.require(f.value(value), nilCause)
	}
}

// dispatch returns statements that call whichever function a value that is not nil stands for.
func (f *cFunction) dispatch(call *ssa.Call, value ssa.Value, args []string, result string) (text string) {
	// Functions come first: their values are numbers, and cannot be followed to a box.
	callees := slices.Clone(f.frame.callees[call])
	slices.SortStableFunc(callees, func(a, b *frame) int { return int(b.through.space) - int(a.through.space) })
	for i, inner := range callees {
		o, all := inner.through, args
		test := f.value(value) + "==" + functionNumber(o)
		if o.space == localSpace {
			test = fmt.Sprintf("*(u32*)%s==%d", f.value(value), o.code)
			var contents []string
			for j, content := range boxContents(o.origin) {
				if contents = append(contents, fmt.Sprintf("((%s*)%s)->V%d", f.types.name(o.localType()), f.value(value), j)); isEmpty(content.Type()) {
					contents[j] = f.types.constant(nil, content.Type())
				}
			}
			if all = slices.Concat(args, contents); call.Call.IsInvoke() {
				all = slices.Concat(contents, args)
			}
		}
		if statement := result + f.callText(inner, all) + ";"; i < len(callees)-1 {
			text += "if(" + test + ")" + statement + "else "
		} else {
			text += statement
		}
	}
	return text
}

// functionNumber returns the value of a function that captures nothing. It is odd, unlike a box's address.
func functionNumber(o *object) string { return fmt.Sprintf("(void*)%d", 2*o.code+1) }

// fillBox writes a MakeClosure or a MakeInterface.
func (f *cFunction) fillBox(v ssa.Value) {
	box := f.frame.locals[v]
	if box == nil {
		return
	}
	if box.code != 0 {
		f.print("%s.Code=%d;", f.places[box], box.code)
	}
	for i, content := range boxContents(v) {
		if !isEmpty(content.Type()) {
			f.print("%s.V%d=%s;", f.places[box], i, f.value(content))
		}
	}
}

// copyOrClear writes to a slice, given as text, that refers to what operands[0] does.
func (f *cFunction) copyOrClear(operands []ssa.Value, to, result string) {
	item, count, from := elem(operands[0].Type()), to+".len", ""
	if len(operands) == 2 {
		from = f.value(operands[1])
		count = fmt.Sprintf("at_min_i64(%s,%s.len)", count, from)
	}
	f.print("{i64 n=%s;if(n){", count)
	for i, operand := range operands {
		address := []string{to, from}[i] + ".p"
		f.checkDeclared(operand, address)
		f.touch(operand, address, "n", []int{touchWrite, touchRead}[i])
	}
	forward := "for(i64 i=0;i<n;i++)"
	if f.leader(operands[0]) != "" {
		forward = "AT_SPREAD(i,n)"
	}
	switch {
	case isEmpty(item):
	case len(operands) == 1:
		f.print("%s%s.p[i]=%s;", forward, to, f.types.constant(nil, item))
	case f.leader(operands[0]) != "" && f.memoriesOf(operands[0])&f.memoriesOf(operands[1]) == 0:
		f.print("%s%s.p[i]=%s.p[i];", forward, to, from)
	default: // the two may overlap
		f.print("%[3]sif((u64)%[1]s.p<(u64)%[2]s.p)for(i64 i=0;i<n;i++)%[1]s.p[i]=%[2]s.p[i];else for(i64 i=n;i--;)%[1]s.p[i]=%[2]s.p[i];", to, from, f.leader(operands[0]))
	}
	f.print("}%sn;}", result)
}

// appendWithin appends without allocating, so the capacity is a limit.
func (f *cFunction) appendWithin(operands []ssa.Value, result string) {
	const cause = "append needs a capacity of {a} and has {b}; a device cannot allocate, so give make a larger one"
	f.print("{%s s=%s,end=s;s.len+=end.len=%s.len;", f.types.name(operands[0].Type()), f.value(operands[0]), f.value(operands[1]))
	f.print("AT_BOUND(s.len,s.cap,%d)", f.site(f.pos, cause))
	if !isEmpty(elem(operands[0].Type())) {
		f.print("end.p+=s.len-end.len;")
		f.copyOrClear(operands, "end", "")
	}
	f.print("%ss;}", result)
}
