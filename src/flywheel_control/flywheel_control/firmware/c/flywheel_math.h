/* Lateral motion is one complex number, x + i y. C's own complex product would call a slow library function. */
#ifndef FLYWHEEL_MATH_H
#define FLYWHEEL_MATH_H

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Build without -ffast-math and -Ofast, which remove the checks for NaN."
#endif

typedef struct {
    float re, im;
} flywheel_complex;

static inline float flywheel_clamp(float value, float limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

static inline flywheel_complex flywheel_scaled(float factor, flywheel_complex value)
{
    return (flywheel_complex){factor * value.re, factor * value.im};
}

/* sum + factor * value */
static inline flywheel_complex flywheel_add(flywheel_complex sum, float factor, flywheel_complex value)
{
    return (flywheel_complex){sum.re + factor * value.re, sum.im + factor * value.im};
}

/* The same with a complex factor. */
static inline flywheel_complex flywheel_add_product(flywheel_complex sum, flywheel_complex factor,
                                                    flywheel_complex value)
{
    return (flywheel_complex){sum.re + factor.re * value.re - factor.im * value.im,
                              sum.im + factor.re * value.im + factor.im * value.re};
}

/* Spinning backwards is the mirror image, which has the conjugate gains. */
static inline flywheel_complex flywheel_for_direction(flywheel_complex gain, float speed)
{
    return (flywheel_complex){gain.re, speed < 0.0f ? -gain.im : gain.im};
}

#endif
