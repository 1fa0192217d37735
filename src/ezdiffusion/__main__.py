from ezdiffusion.cli import main

raise SystemExit(main())
