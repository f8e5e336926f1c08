package compiler

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A table is the value of a package-level variable, or a part of one. A device
// gets its own copy, so the value must be known now. Launchers check
// that the variable still has it; see variable.go.
type table struct {
	typ   types.Type
	value constant.Value // of a number or a bool
	parts []*table       // fields or elements; nil stands for zero
}

// evaluate returns the value of a package-level variable, or why a kernel cannot use it.
func (s *subsetChecker) evaluate(global *ssa.Global) (t *table, problem string) {
	name, home := global.Name(), s.sourceAt(global.Pos())
	d := home.members[name][0]
	spec := d.node.(*ast.ValueSpec)
	if types.Identical(elem(global.Type()), types.Universe.Lookup("error").Type()) {
		return nil, "variable " + name + " is an error, which is made on the host when the program starts; return a bool instead, " +
			"or make it a constant of an integer type that has an Error method"
	}
	if problem := storedProblem(elem(global.Type())); problem != "" {
		return nil, "variable " + name + ": " + problem
	}
	if isEmpty(elem(global.Type())) && home.standard() { // such as binary.LittleEndian
		return &table{typ: elem(global.Type())}, ""
	}
	if len(spec.Values) == len(spec.Names) {
		at := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name })
		t = evaluateLiteral(spec.Values[at], elem(global.Type()), home.info)
	}
	if t == nil || home.standard() && token.IsExported(name) {
		return nil, "the value of variable " + name + " is not known until the program runs; set it to a literal of constants, or pass it as an argument"
	}
	if other := otherDeclaration(d, name); other != "" {
		return nil, "variable " + name + " is declared again in " + shortPath(other) + "; declare it once for every build, or pass it as an argument"
	}
	return t, ""
}

// buildLine returns a file's //go:build line, or "".
func buildLine(file *ast.File) string {
	for _, group := range file.Comments {
		for _, c := range group.List {
			if c.Pos() < file.Package && constraint.IsGoBuild(c.Text) {
				return c.Text
			}
		}
	}
	return ""
}

// otherDeclaration returns a file that declares name for the builds that leave d out, or "".
// A launcher would not compare the variable that the cpu device reads there.
func otherDeclaration(d *prunable, name string) string {
	if d.source.standard() || buildLine(d.file) == "" {
		return ""
	}
	for _, path := range d.source.IgnoredFiles {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err == nil && file.Name.Name == d.source.Name && file.Scope.Lookup(name) != nil {
			return path
		}
	}
	return ""
}

// digest returns the table's abi.Variable.Digest.
func (t *table) digest() string {
	hash := sha256.New()
	t.encode(hash, t.typ)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// encode writes the words of a digest. A nil t is the zero value of typ.
func (t *table) encode(w io.Writer, typ types.Type) {
	word := func(n uint64) { _, _ = w.Write(binary.LittleEndian.AppendUint64(nil, n)) } // a hash never fails
	part := func(i int) *table {
		if t == nil || i >= len(t.parts) {
			return nil
		}
		return t.parts[i]
	}
	elements := func(n int) {
		word(uint64(n))
		for i := range n {
			part(i).encode(w, elem(typ))
		}
	}
	switch u := typ.Underlying().(type) {
	case *types.Basic:
		if t == nil {
			t = &table{value: constant.MakeInt64(0)}
		}
		if isComplex(typ) {
			word(constantBits(constant.Real(t.value), types.Typ[types.Float64]))
			word(constantBits(constant.Imag(t.value), types.Typ[types.Float64]))
		} else {
			word(constantBits(t.value, typ))
		}
	case *types.Array:
		elements(int(u.Len()))
	case *types.Struct:
		for i, field := range fieldsOf(u) {
			if field.Name() != "_" {
				part(i).encode(w, field.Type())
			}
		}
	default: // a slice, or a pointer, which is nil
		if t == nil {
			word(math.MaxUint64)
		} else {
			elements(len(t.parts))
		}
	}
}

// constantBits returns a number or a bool as a word of a digest.
func constantBits(value constant.Value, typ types.Type) uint64 {
	switch {
	case isFloat(typ):
		f, _ := constant.Float64Val(value) // the type checker has rounded it to typ
		return math.Float64bits(f)
	case isUnsigned(typ):
		n, _ := constant.Uint64Val(constant.ToInt(value))
		return n
	case value.Kind() != constant.Bool:
		n, _ := constant.Int64Val(constant.ToInt(value))
		return uint64(n)
	case constant.BoolVal(value):
		return 1
	}
	return 0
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
