package compiler

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/atrium-gpu/atrium/kernel"
)

// A cFunction writes one function. Blocks become labels and values become
// variables, or are folded into the one expression that uses them.
type cFunction struct {
	*cProgram
	frame     *frame
	code      strings.Builder
	places    map[*object]string // of the variables and boxes that it makes, holds or lends
	unrolled  map[*ssa.BasicBlock]bool
	variables map[ssa.Value]string
	folded    map[ssa.Value]bool
	checked   map[ssa.Value][]*ssa.BasicBlock // where a pointer has been checked
	labelled  map[*ssa.BasicBlock]bool
	pos       token.Pos // of the instruction being written
	file      string    // of the Go that was last translated
	line      int
}

// functionText returns the parameters and the body of a frame's function.
func (p *cProgram) functionText(frame *frame) string {
	fn := frame.fn
	f := &cFunction{
		cProgram:  p,
		frame:     frame,
		places:    map[*object]string{},
		unrolled:  map[*ssa.BasicBlock]bool{},
		variables: map[ssa.Value]string{},
		folded:    map[ssa.Value]bool{},
		checked:   map[ssa.Value][]*ssa.BasicBlock{},
		labelled:  map[*ssa.BasicBlock]bool{},
		pos:       fn.Pos(),
	}
	params := []string{"at_context*c"}
	for _, param := range parameters(fn) {
		params = append(params, p.types.name(param.Type())+" "+f.declare(param))
	}
	for i, local := range frame.borrowed {
		if !local.shared {
			f.places[local] = fmt.Sprintf("(*lent%d)", i)
			params = append(params, fmt.Sprintf("%s*lent%d", p.types.name(local.localType()), i))
		}
	}
	if p.prints {
		params = append(params, "u64*printed")
	}
	blocks := p.blocks[fn]
	f.file, f.line = p.fileAndLine(fn.Pos())
	f.print("(%s){%s", strings.Join(params, ","), f.declareLocals(blocks))
	if name := gpuInstructions[shortName(fn)]; name != "" && fn.Synthetic == "" && fn.Pkg.Pkg.Path() == kernelPath {
		p.need(floatPrelude)
		f.print("\n#ifdef __CUDACC__\nreturn %s(v0);\n#endif\n", name)
	}
	for i, block := range blocks {
		var next *ssa.BasicBlock
		if i+1 < len(blocks) {
			next = blocks[i+1]
		}
		if f.labelled[block] || slices.ContainsFunc(block.Preds, func(b *ssa.BasicBlock) bool { return b.Index >= block.Index }) {
			fmt.Fprintf(&f.code, "b%d:;", block.Index)
		}
		if f.unrolled[block] = f.unrolls(block); f.unrolled[block] { // only a for statement takes the pragma, so each turn passes through one
			fmt.Fprintf(&f.code, "AT_UNROLL for(;;){goto turn%d;again%[1]d:;}turn%[1]d:;", block.Index)
		}
		for _, instr := range block.Instrs {
			f.pos = position(instr)
			f.statement(instr, next)
		}
	}
	return f.code.String() + "}"
}

// linkage returns the macro that begins a function. Each is inlined unless it is marked
// //go:noinline, which keeps a rare path from taking registers from the usual one.
func linkage(fn *ssa.Function) string {
	marks := func(c *ast.Comment) bool { return c.Text == "//go:noinline" }
	if decl, ok := fn.Syntax().(*ast.FuncDecl); ok && decl.Doc != nil && slices.ContainsFunc(decl.Doc.List, marks) {
		return "AT_NOINLINE"
	}
	return "AT_FUNC"
}

// print begins a line of C for each line of Go. It writes no line number, which
// would make an edit above a function change its translation.
func (f *cFunction) print(format string, args ...any) {
	if file, line := f.fileAndLine(f.pos); line != 0 && (file != f.file || line != f.line) {
		f.code.WriteString("\n")
		f.file, f.line = file, line
	}
	fmt.Fprintf(&f.code, format, args...)
}

func (f *cFunction) declare(v ssa.Value) string {
	f.variables[v] = fmt.Sprint("v", len(f.variables))
	return f.variables[v]
}

// declareLocals declares every variable at the top, where no goto passes it.
func (f *cFunction) declareLocals(blocks []*ssa.BasicBlock) string {
	var order []string
	byType := map[string][]string{}
	add := func(t types.Type, name string) {
		typ := f.types.name(t)
		base := strings.TrimRight(typ, "*")
		if byType[base] == nil {
			order = append(order, base)
		}
		byType[base] = append(byType[base], typ[len(base):]+name)
	}
	for _, block := range blocks {
		f.chooseInlined(block)
		for _, instr := range block.Instrs {
			switch v := instr.(type) {
			case *ssa.FieldAddr, *ssa.IndexAddr:
			case *ssa.Alloc, *ssa.MakeClosure, *ssa.MakeInterface:
				switch local := f.frame.locals[v.(ssa.Value)]; {
				case local == nil: // it needs no box
				case local.shared:
					f.places[local] = fmt.Sprintf("AT_SHARED(%s,%d)", f.types.name(local.localType()), local.offset)
				case local.home == f.frame:
					t := local.localType()
					f.places[local] = f.declare(local.origin)
					if add(t, f.places[local]); isStack(t) {
						add(itemType(t), fmt.Sprintf("%s_items[%d]", f.places[local], kernel.StackDepth+2)) // Step may touch one beyond each end
					}
				}
			case ssa.Value:
				if !f.folded[v] && len(*v.Referrers()) > 0 {
					add(v.Type(), f.declare(v))
				}
			}
		}
	}
	for i, local := range f.frame.hosted {
		if !local.shared {
			f.places[local] = fmt.Sprint("kept", i)
			add(local.localType(), f.places[local])
		}
	}
	var text string
	for _, typ := range order {
		text += typ + " " + strings.Join(byType[typ], ",") + ";"
	}
	return text
}

// maxFoldDepth keeps expressions within the nesting that C compilers accept.
const maxFoldDepth = 16

// chooseInlined picks the values of a block that need no variable: those with no effect
// and one user, in the same block, that mentions them once. A load must not
// move past anything that may write.
func (f *cFunction) chooseInlined(block *ssa.BasicBlock) {
	type place struct{ index, depth int }
	written := map[ssa.Instruction]place{}
	nextWrite := len(block.Instrs)
	for i, instr := range slices.Backward(block.Instrs) {
		written[instr] = place{index: i}
		if v, ok := instr.(ssa.Value); ok && isExpression(instr) && len(*v.Referrers()) == 1 {
			user := (*v.Referrers())[0]
			at, here := written[user]
			if here && usesOperandsOnce(user) && !mayOverlap(instr) && !f.needsStep(instr) && at.depth < maxFoldDepth && (!isLoad(instr) || at.index <= nextWrite) {
				f.folded[v], written[instr] = true, place{at.index, at.depth + 1}
			}
		}
		switch instr.(type) {
		case *ssa.Store, *ssa.Alloc, *ssa.Call:
			if !isExpression(instr) {
				nextWrite = i
			}
		}
	}
}

// needsStep reports whether instr, between phases, uses memory that threads share.
func (f *cFunction) needsStep(instr ssa.Instruction) bool {
	return f.frame.level == blockLevel && f.frame.effectOf(instr) != effect{}
}

// mayOverlap reports whether instr loads an array out of a slice. Such arrays can
// overlap in part, and C does not define an assignment between those.
func mayOverlap(instr ssa.Instruction) bool {
	if !isLoad(instr) {
		return false
	}
	_, fromSlice := instr.(*ssa.UnOp).X.(*ssa.SliceToArrayPointer)
	return fromSlice
}

// isExpression reports whether instr, once its checks have passed, is a C expression with no effect.
func isExpression(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.BinOp, *ssa.UnOp, *ssa.Convert, *ssa.Field, *ssa.Extract, *ssa.Index:
		return true
	case *ssa.ChangeType:
		return hasInfo(instr.Type(), types.IsNumeric|types.IsBoolean)
	case *ssa.Call:
		return isBuiltin(instr, "len", "cap", "min", "max", "complex", "real", "imag") || pureIntrinsics[intrinsicName(instr.Call.StaticCallee())] != ""
	}
	return false
}

// usesOperandsOnce reports whether the text for instr evaluates each operand once, in its own place.
func usesOperandsOnce(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.If, *ssa.Convert, *ssa.Field, *ssa.Extract, *ssa.Return:
		return true
	case *ssa.Store:
		return isAddress(instr.Addr)
	case *ssa.UnOp:
		return !isLoad(instr)
	case *ssa.BinOp:
		_, constantY := instr.Y.(*ssa.Const)
		return constantY || isFloat(instr.Type()) || !slices.Contains([]token.Token{token.QUO, token.REM, token.SHL, token.SHR}, instr.Op)
	case *ssa.Call:
		callee := instr.Call.StaticCallee()
		return isExpression(instr) || callee != nil && intrinsicName(callee) == ""
	}
	return false
}

// isAddress reports whether v is written out wherever it is used, as a C lvalue.
func isAddress(v ssa.Value) bool {
	switch v.(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.FieldAddr, *ssa.IndexAddr:
		return true
	}
	return false
}

func (f *cFunction) statement(instr ssa.Instruction, next *ssa.BasicBlock) {
	f.check(instr)
	if f.needsStep(instr) {
		f.step(f.frame.effectOf(instr))
	}
	switch instr := instr.(type) {
	case *ssa.Alloc:
		switch name, t := f.lvalue(instr), elem(instr.Type()); {
		case isStack(t):
			f.print("%s.items=%[1]s_items+1;%[1]s.n=0;", name)
		case isPrivate(t):
			f.print("AT_RESET(%s)", name)
		case setBeforeUse(instr):
		case f.frame.locals[instr].shared:
			f.clearShared(f.frame.locals[instr])
		default:
			f.print("%s=%s;", name, f.types.constant(nil, t))
		}
	case *ssa.MakeClosure, *ssa.MakeInterface:
		f.fillBox(instr.(ssa.Value))
	case *ssa.Store:
		f.store(instr)
	case *ssa.Slice:
		f.slice(instr)
	case *ssa.Jump, *ssa.If:
		f.branch(instr, next)
	case *ssa.Return:
		f.writeReturn(instr)
	case *ssa.Panic:
		text := constant.StringVal(instr.X.(*ssa.MakeInterface).X.(*ssa.Const).Value)
		f.print("AT_FAIL(%d,0,0)", f.site(f.pos, "panic: "+text))
	case *ssa.ChangeType:
		if isPointer(instr.Type()) || f.types.name(instr.Type()) == f.types.name(instr.X.Type()) {
			f.assign(instr)
		} else if name := f.variables[instr]; name != "" { // structs whose tags differ
			f.print("{%s t=%s;AT_COPY(&%s,&t,sizeof t);}", f.types.name(instr.X.Type()), f.value(instr.X), name)
		}
	case *ssa.Call:
		if isExpression(instr) {
			f.assign(instr)
		} else {
			f.call(instr)
		}
	case *ssa.Phi, *ssa.RunDefers:
	case ssa.Value:
		f.assign(instr)
	}
}

func (f *cFunction) assign(v ssa.Value) {
	if name := f.variables[v]; name != "" {
		f.print("%s=%s;", name, f.expression(v))
	}
}

// setBeforeUse reports whether a new variable is set as a whole before anything else mentions it.
func setBeforeUse(alloc *ssa.Alloc) bool {
	instrs := alloc.Block().Instrs
	for _, instr := range instrs[slices.Index(instrs, ssa.Instruction(alloc)):] {
		if slices.Contains(*alloc.Referrers(), instr) {
			store, ok := instr.(*ssa.Store)
			return ok && store.Addr == alloc && !isEmpty(store.Val.Type())
		}
	}
	return false
}

func (f *cFunction) store(store *ssa.Store) {
	t := store.Val.Type()
	if isStack(t) {
		f.print("%s.n=0;", f.lvalue(store.Addr))
		return
	}
	if isEmpty(t) {
		return
	}
	places := f.candidates(store.Addr)
	if len(places) == 1 || f.spaces[store.Addr] != localSpace { // other threads may own the other elements
		f.print("%s%s=%s;", f.leader(store.Addr), f.lvalue(store.Addr), f.value(store.Val))
		return
	}
	f.print("{%s t=%s;", f.types.name(t), f.value(store.Val))
	for _, place := range places {
		f.print("%s=AT_SELECT(%s,t,%[1]s);", place.text, place.when)
	}
	f.print("}")
}

func (f *cFunction) slice(s *ssa.Slice) {
	var base, length, capacity string
	limit := "capacity"
	if isSlice(s.X.Type()) {
		x := f.value(s.X)
		base, length, capacity = x+".p", x+".len", x+".cap"
	} else {
		f.checkPointer(s.X, s.Block())
		base = fmt.Sprintf("(%s*)%s.e", f.types.name(elem(s.Type())), f.lvalue(s.X))
		length = fmt.Sprint(arrayLength(elem(s.X.Type())))
		capacity, limit = length, "length"
	}
	bound := func(v ssa.Value, most, cause, otherwise string) string {
		if v == nil {
			return otherwise
		}
		f.print("AT_BOUND(%s,%s,%d)", f.value(v), most, f.site(f.pos, "slice bounds out of range "+cause))
		return "(i64)" + f.value(v)
	}
	highCause, lowCause := "[:{a}] with "+limit+" {b}", "[{a}:{b}]"
	if s.Max != nil {
		highCause, lowCause = "[:{a}:{b}]", "[{a}:{b}:]"
	}
	capacity = bound(s.Max, capacity, "[::{a}] with "+limit+" {b}", capacity)
	length = bound(s.High, capacity, highCause, length)
	if low := bound(s.Low, length, lowCause, ""); low != "" {
		length, capacity = length+"-"+low, capacity+"-"+low
		if !isEmpty(elem(s.Type())) {
			base += "+" + low
		}
	}
	if name := f.variables[s]; name != "" {
		f.print("%s.p=%s;%[1]s.len=%[3]s;%[1]s.cap=%[4]s;", name, base, length, capacity)
	}
}

func (f *cFunction) branch(instr ssa.Instruction, next *ssa.BasicBlock) {
	from := instr.Block()
	to := successors(from)
	if len(to) == 2 {
		cond := f.value(instr.(*ssa.If).Cond)
		if to[0] == next {
			cond, to = "!"+cond, []*ssa.BasicBlock{to[1], to[0]}
		}
		fmt.Fprintf(&f.code, "if(%s){%s}", cond, f.jump(from, to[0], nil))
		to = to[1:]
	}
	f.code.WriteString(f.jump(from, to[0], next))
}

// jump sets the phis of a block, all at once, and goes there.
func (f *cFunction) jump(from, to, next *ssa.BasicBlock) string {
	var before, after string
	for i, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		source := phi.Edges[slices.Index(to.Preds, from)]
		if source == phi || f.variables[phi] == "" {
			continue
		}
		value := f.value(source)
		if other, ok := source.(*ssa.Phi); ok && other.Block() == to || isAddress(source) {
			before += fmt.Sprintf("%s t%d=%s;", f.types.name(phi.Type()), i, value)
			value = fmt.Sprint("t", i)
		}
		after += f.variables[phi] + "=" + value + ";"
	}
	if before != "" {
		after = "{" + before + after + "}"
	}
	if f.unrolled[to] && to.Dominates(from) {
		after += fmt.Sprintf("goto again%d;", to.Index)
	} else if to != next {
		f.labelled[to] = true
		after += fmt.Sprintf("goto b%d;", to.Index)
	}
	return after
}

func (f *cFunction) writeReturn(ret *ssa.Return) {
	if len(ret.Results) < 2 {
		f.print("return %s;", strings.Join(f.values(ret.Results), ""))
		return
	}
	results := ret.Parent().Signature.Results()
	f.print("{%s t;", f.types.name(results))
	for i, v := range ret.Results {
		if !isEmpty(v.Type()) {
			f.print("t._%d=%s;", i, f.value(v))
		}
	}
	f.print("return t;}")
}
