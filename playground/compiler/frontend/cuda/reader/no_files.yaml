{"version": 0, "fallthrough": false, "roots": []}
