#pragma once

// weft is header-only unless WEFT_PRECOMPILED is defined, as linking weft::precompiled does. Then
// the code that no user's type can change is compiled once, in a library, and headers only declare
// it. WEFT_COMPILED marks such a function, both where it is declared and where it is defined.
#ifdef WEFT_PRECOMPILED
#define WEFT_COMPILED
#else
#define WEFT_COMPILED inline
#endif
