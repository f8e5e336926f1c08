package run

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/atrium-gpu/atrium/internal/format/coco"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/sim/sink"
	"github.com/atrium-gpu/atrium/internal/sim/station"
	"github.com/atrium-gpu/atrium/scene"
)

// A catalog is the objects of a run's scene, and the names of their labels.
type catalog struct {
	objects    []byte // as JSON
	categories []coco.Category
}

// newCatalog lists the first version's objects, if any sensor needs them.
func (r *run) newCatalog(v *scene.Version) (c catalog, err error) {
	if !slices.ContainsFunc(r.sensors, func(s *rig.Sensor) bool { return len(datasetFiles(s)) > 0 }) {
		return c, nil
	}
	type row struct {
		Instance  scene.InstanceID `json:"instance"`
		Name      string           `json:"name"`
		Label     uint32           `json:"label"`
		LabelName string           `json:"label_name,omitempty"`
	}
	rows, names := []row{}, map[uint32]string{}
	for _, o := range v.Objects(v.Time()) {
		if o.Label != 0 && names[o.Label] == "" {
			names[o.Label] = r.rig.LabelName(o.Label)
		}
		rows = append(rows, row{o.ID, o.Name, o.Label, names[o.Label]})
	}
	for _, label := range slices.Sorted(maps.Keys(names)) {
		c.categories = append(c.categories, coco.Category{ID: label, Name: names[label]})
	}
	for _, s := range r.sensors {
		if s.Output.COCO && r.guest {
			return c, s.Errorf("output", "a COCO file lists its categories first, so it needs a scene of the rig's own")
		} else if s.Output.COCO && len(names) == 0 {
			return c, s.Errorf("output", `no object has a label, so the COCO file would be empty; give some, as in "labels: {crate*: 1}"`)
		}
	}
	c.objects, err = json.MarshalIndent(rows, "", " ")
	return c, err
}

// datasetFiles returns the names of a sensor's table of objects and of its COCO file, as far as it has them.
func datasetFiles(s *rig.Sensor) (names []string) {
	if s.Output.Files && s.NumbersObjects() {
		names = append(names, s.Name+sink.ObjectsSuffix)
	}
	if s.Output.COCO {
		names = append(names, s.Name+sink.COCOSuffix)
	}
	return names
}

// A dataset is a camera's COCO file.
type dataset struct {
	sensor string
	writer *coco.Writer
}

// beginDatasets writes the sensors' tables of objects, and begins their COCO files.
func (a *archive) beginDatasets(sensors []*rig.Sensor, c catalog) error {
	a.datasets = map[string]*dataset{}
	for _, s := range sensors {
		for _, name := range datasetFiles(s) {
			file, err := a.grow(name)
			if err != nil {
				return err
			}
			if name == s.Name+sink.ObjectsSuffix {
				if err := file.Append(append(slices.Clip(c.objects), '\n')); err != nil {
					return err
				}
				continue
			}
			writer, err := coco.NewWriter(file, c.categories)
			if err != nil {
				return err
			}
			a.datasets[s.Name] = &dataset{s.Name, writer}
		}
	}
	return nil
}

// add enters a frame whose files have a number. A nil dataset takes none.
func (d *dataset) add(number uint64, report station.Report) error {
	if d == nil {
		return nil
	}
	frame := report.Encoded.Annotated
	picture := coco.Image{ID: number, File: fmt.Sprintf("%s/%06d.png", d.sensor, number), Width: frame.Width, Height: frame.Height, Time: report.Shot.Time}
	return d.writer.Add(picture, frame.Annotations)
}
