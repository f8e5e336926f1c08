package sensor

import "math"

// A Pose places a sensor in the world. The zero Pose is at the origin and
// looks along +X.
type Pose struct {
	Position [3]float64
	// Rotation is the quaternion x, y, z, w that turns the sensor's axes into
	// the world's. Its length does not matter, and all zeros is no rotation.
	Rotation [4]float64
}

// PoseRPY returns the pose that is turned about the fixed axes by roll (X),
// then pitch (Y), then yaw (Z), in radians.
func PoseRPY(position [3]float64, roll, pitch, yaw float64) Pose {
	sr, cr := math.Sincos(roll / 2)
	sp, cp := math.Sincos(pitch / 2)
	sy, cy := math.Sincos(yaw / 2)
	return Pose{position, [4]float64{
		sr*cp*cy - cr*sp*sy,
		cr*sp*cy + sr*cp*sy,
		cr*cp*sy - sr*sp*cy,
		cr*cp*cy + sr*sp*sy,
	}}
}

// Matrix returns the rows of the 3x4 matrix from the sensor's frame to the world.
func (p Pose) Matrix() [12]float64 {
	x, y, z, w := p.Rotation[0], p.Rotation[1], p.Rotation[2], p.Rotation[3]
	s := x*x + y*y + z*z + w*w
	if s != 0 {
		s = 2 / s
	}
	return [12]float64{
		1 - s*(y*y+z*z), s * (x*y - z*w), s * (x*z + y*w), p.Position[0],
		s * (x*y + z*w), 1 - s*(x*x+z*z), s * (y*z - x*w), p.Position[1],
		s * (x*z - y*w), s * (y*z + x*w), 1 - s*(x*x+y*y), p.Position[2],
	}
}
