package compiler

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"
)

// A table is the value of a package-level variable, or a part of one. A device
// gets its own copy, so the value must be known now and must never change.
type table struct {
	typ   types.Type
	value constant.Value // of a number or a bool
	parts []*table       // fields or elements; nil stands for zero
}

// evaluate returns the value of a package-level variable, or why a kernel cannot use it.
func (s *subset) evaluate(global *ssa.Global) (t *table, problem string) {
	name, home := global.Name(), s.sourceAt(global.Pos())
	spec := home.members[name][0].node.(*ast.ValueSpec)
	if len(spec.Values) == len(spec.Names) {
		at := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name })
		t = evaluateLiteral(spec.Values[at], elem(global.Type()), home.info)
	}
	const copied = ", and a device has its own copy; "
	switch {
	case t == nil:
		return nil, "the value of variable " + name + " is not known until the program runs; set it to a literal of constants, or pass it as an argument"
	case token.IsExported(name):
		return nil, "variable " + home.Name + "." + name + " is exported, so any package may change it" + copied + "make it a const, unexport it, or pass it as an argument"
	case home.standard(): // it only reads its tables
		return t, ""
	}
	if v := s.watcher.varies(global.Object(), map[types.Object]bool{}); v != nil {
		return nil, "variable " + name + s.watcher.describe(v, global.Object()) + copied + "give it one value for every build, or pass it as an argument"
	}
	c := s.watcher.find(home.Package, name, t.typ)
	if s.watcher.err != nil {
		return nil, "cannot tell whether variable " + name + " is changed: " + s.watcher.err.Error()
	} else if c == nil {
		return t, ""
	}
	at := s.watcher.line(c.pos)
	if c.certain {
		return nil, "variable " + name + " is changed at " + at + copied + "pass it as an argument"
	}
	return nil, "variable " + name + " may be changed through the pointer or slice at " + at + copied + "use a copy there, make it a const, or pass it as an argument"
}

// describe says how the value of a variable depends on the build.
func (w *watcher) describe(v *variant, variable types.Object) string {
	name := v.object.Pkg().Name() + "." + v.object.Name()
	switch {
	case v.object == variable:
		return " is declared again at " + w.line(v.other)
	case v.other.IsValid():
		return " depends on " + name + ", which is declared again at " + w.line(v.other)
	}
	return " depends on " + name + ", which may differ between machines"
}

func (w *watcher) line(pos token.Pos) string {
	p := w.parsed.fset.Position(pos)
	return shortPath(p.Filename) + ":" + strconv.Itoa(p.Line)
}

func evaluateLiteral(e ast.Expr, typ types.Type, info *types.Info) *table {
	t := &table{typ: typ, value: info.Types[e].Value}
	if t.value != nil {
		return t
	}
	literal, ok := ast.Unparen(e).(*ast.CompositeLit)
	if _, isPointer := typ.Underlying().(*types.Pointer); !ok || isPointer {
		return nil
	}
	record, isStruct := typ.Underlying().(*types.Struct)
	at := 0
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
			if isStruct {
				at = slices.IndexFunc(slices.Collect(record.Fields()), func(f *types.Var) bool { return f.Name() == pair.Key.(*ast.Ident).Name })
			} else {
				key, _ := constant.Int64Val(constant.ToInt(info.Types[pair.Key].Value))
				at = int(key)
			}
		}
		for len(t.parts) <= at {
			t.parts = append(t.parts, nil)
		}
		if isStruct {
			t.parts[at] = evaluateLiteral(element, record.Field(at).Type(), info)
		} else {
			t.parts[at] = evaluateLiteral(element, elem(typ), info)
		}
		if t.parts[at] == nil {
			return nil
		}
		at++
	}
	return t
}
