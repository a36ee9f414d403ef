// The source has all that the declarations promise. This file is only type-checked.

import type * as declared from "tenure";
import type * as errors from "../lib/errors.cjs";
import type * as lease from "../lib/lease.cjs";

type Fits<_Source extends Declared, Declared> = true;

export type Checks = [
  Fits<lease.Lease, declared.Lease>,
  Fits<lease.Fence, declared.Fence>,
  Fits<Omit<errors.HeldError, "code">, Omit<declared.HeldError, "code">>,
  Fits<errors.AlreadyDoneError, declared.AlreadyDoneError>,
  Fits<errors.AbortError, declared.AbortError>,
];
