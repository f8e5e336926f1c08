version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert, nolintlint]
  settings:
    errorlint:
      comparison: false
    misspell:
      locale: ""
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
    # Imports point one way; docs/architecture.md draws the layers. Each rule denies the whole module and then lists what
    # its layer may import. A denial that ends in a slash leaves the root package, the library, allowed.
    depguard:
      rules:
        driver:
          files: ["$all", "!${base-path}/internal/runtime/device/**", "!${base-path}/internal/nvrtc/**"]
          deny: [{pkg: github.com/ebitengine/purego, desc: only the devices and NVRTC call C}]
        leaves:
          files: ["${base-path}/internal/{buildinfo,child,declaration,display,dtype,geom,nvidiasmi,nvrtc}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: a leaf needs no other part}]
          allow:
            - github.com/atrium-gpu/atrium/kernel$
        kernel:
          files: ["${base-path}/kernel/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: what kernels import stands alone}]
          allow:
            - github.com/atrium-gpu/atrium/internal/declaration
            - github.com/atrium-gpu/atrium/kernel
        formats:
          files: ["${base-path}/internal/format/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: files know nothing of the runtime}]
          allow:
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/format/
            - github.com/atrium-gpu/atrium/internal/geom
        compiler:
          files: ["${base-path}/internal/compiler/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: the compiler needs no runtime}]
          allow:
            - github.com/atrium-gpu/atrium/internal/compiler
            - github.com/atrium-gpu/atrium/internal/declaration
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/nvrtc
            - github.com/atrium-gpu/atrium/kernel
        runtime:
          files: ["${base-path}/internal/runtime/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: the runtime lies below the library and knows nothing of rays}]
          allow:
            - github.com/atrium-gpu/atrium/internal/child
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/nvrtc
            - github.com/atrium-gpu/atrium/internal/runtime/
            - github.com/atrium-gpu/atrium/kernel/abi
        client:
          files: ["${base-path}/*.go", "${base-path}/internal/runtime/client/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: a client holds no server role and needs no driver}]
          allow:
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/runtime/alloc
            - github.com/atrium-gpu/atrium/internal/runtime/client/
            - github.com/atrium-gpu/atrium/internal/runtime/coherence
            - github.com/atrium-gpu/atrium/internal/runtime/control
            - github.com/atrium-gpu/atrium/internal/runtime/device$
            - github.com/atrium-gpu/atrium/internal/runtime/resource
            - github.com/atrium-gpu/atrium/internal/runtime/ring
            - github.com/atrium-gpu/atrium/internal/runtime/shm
            - github.com/atrium-gpu/atrium/kernel/abi
        embedded:
          files: ["${base-path}/embedded/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium, desc: embedded only starts a server}]
          allow:
            - github.com/atrium-gpu/atrium/internal/runtime/control
            - github.com/atrium-gpu/atrium/internal/runtime/server
        compute:
          files: ["${base-path}/compute/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: compute uses the library alone}]
          allow:
            - github.com/atrium-gpu/atrium/kernel
        scene:
          files: ["${base-path}/{robot,scene}/**", "${base-path}/internal/scenetag/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: scenes use the library alone and know no sensor}]
          allow:
            - github.com/atrium-gpu/atrium/compute
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/format/
            - github.com/atrium-gpu/atrium/internal/geom
            - github.com/atrium-gpu/atrium/internal/rough
            - github.com/atrium-gpu/atrium/internal/scenelink
            - github.com/atrium-gpu/atrium/internal/scenetag
            - github.com/atrium-gpu/atrium/kernel
            - github.com/atrium-gpu/atrium/scene
        sensors:
          files: ["${base-path}/sensor/**", "!${base-path}/sensor/run/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: sensors use the library and scenes alone}]
          allow:
            - github.com/atrium-gpu/atrium/compute
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/format/
            - github.com/atrium-gpu/atrium/internal/geom
            - github.com/atrium-gpu/atrium/kernel
            - github.com/atrium-gpu/atrium/scene$
            - github.com/atrium-gpu/atrium/scene/batch
            - github.com/atrium-gpu/atrium/sensor
        station:
          files: ["${base-path}/internal/sim/{imu,motion,rig,sink,station}/**", "${base-path}/sensor/run/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: a user's sensor links these and no built-in sensor}]
          allow:
            - github.com/atrium-gpu/atrium/internal/child
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/format/
            - github.com/atrium-gpu/atrium/internal/geom
            - github.com/atrium-gpu/atrium/internal/runtime/control$
            - github.com/atrium-gpu/atrium/internal/scenelink
            - github.com/atrium-gpu/atrium/internal/sim/imu
            - github.com/atrium-gpu/atrium/internal/sim/motion
            - github.com/atrium-gpu/atrium/internal/sim/rig
            - github.com/atrium-gpu/atrium/internal/sim/sink
            - github.com/atrium-gpu/atrium/internal/sim/station
            - github.com/atrium-gpu/atrium/kernel
            - github.com/atrium-gpu/atrium/robot
            - github.com/atrium-gpu/atrium/scene$
            - github.com/atrium-gpu/atrium/sensor$
        simulator:
          files: ["${base-path}/internal/sim/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: the simulator is a client like any other}]
          allow:
            - github.com/atrium-gpu/atrium/internal/buildinfo
            - github.com/atrium-gpu/atrium/internal/child
            - github.com/atrium-gpu/atrium/internal/display
            - github.com/atrium-gpu/atrium/internal/dtype
            - github.com/atrium-gpu/atrium/internal/format/
            - github.com/atrium-gpu/atrium/internal/geom
            - github.com/atrium-gpu/atrium/internal/runtime/control
            - github.com/atrium-gpu/atrium/internal/scenelink
            - github.com/atrium-gpu/atrium/internal/sim/
            - github.com/atrium-gpu/atrium/kernel
            - github.com/atrium-gpu/atrium/robot
            - github.com/atrium-gpu/atrium/scene$
            - github.com/atrium-gpu/atrium/scene/batch
            - github.com/atrium-gpu/atrium/sensor
        cudart:
          files: ["${base-path}/c/internal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: the CUDA runtime is a client and knows no scene}]
          allow:
            - github.com/atrium-gpu/atrium/internal/runtime/alloc
            - github.com/atrium-gpu/atrium/internal/runtime/client/
            - github.com/atrium-gpu/atrium/internal/runtime/control
            - github.com/atrium-gpu/atrium/internal/runtime/device$
            - github.com/atrium-gpu/atrium/internal/runtime/ring
            - github.com/atrium-gpu/atrium/internal/runtime/shm
        product:
          files: ["$all", "!${base-path}/internal/testing/**", "!$test"]
          deny: [{pkg: github.com/atrium-gpu/atrium/internal/testing, desc: only tests import test helpers}]
        examples:
          files: ["${base-path}/examples/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/atrium-gpu/atrium/, desc: an example is a user's program}]
          allow:
            - github.com/atrium-gpu/atrium/compute
            - github.com/atrium-gpu/atrium/embedded
            - github.com/atrium-gpu/atrium/examples/
            - github.com/atrium-gpu/atrium/kernel
            - github.com/atrium-gpu/atrium/scene
            - github.com/atrium-gpu/atrium/sensor
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
