# The demo's sensors. Its scene is made by code, in yard.go.
duration: 4s
seed: 1
sensors:
  - name: camera
    type: camera
    rate: 3
    position: [-13.5, -10.5, 6.2]
    rpy_deg: [0, 9, 36]
    width: 768
    height: 432
    hfov_deg: 72
    samples: 2
    sun: {azimuth_deg: 262, elevation_deg: 38, intensity: 0.85}
    ambient: 0.5

  - name: thermal
    type: thermal
    rate: 3
    position: [-13.5, -10.5, 6.2]
    rpy_deg: [0, 12, 41]
    width: 480
    height: 360
    hfov_deg: 50
    netd_k: 0.05
    preview_range_k: [280, 314]

  - name: lidar
    type: lidar
    model: os1-64
    rate: 5
    mount: truck
    position: [1.9, 0, 2.9]
    max_range: 45
    range_noise: 0.01

  - name: radar
    type: radar
    rate: 5
    mount: truck
    position: [2.8, 0, 0.8]
    max_range: 40
    max_speed: 10
    noise: true

  - name: sonar
    type: sonar
    rate: 5
    mount: boat
    position: [2.5, 0, -2.5]
    rpy_deg: [0, 24, -8]
    hfov_deg: 90
    vfov_deg: 30
    beams: 192
    rays: 60000
    speckle: true
