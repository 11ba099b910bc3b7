/* TEST(name) { ... } defines a test and enrols it, so that none can be left off a list. */
#pragma once

#include "../sample.h"

#include <setjmp.h>

#undef fail /* cmocka has one of its own */
#include <cmocka.h>

#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void enrol_##name(void)                                    \
    {                                                                                              \
        enrol((struct CMUnitTest)cmocka_unit_test(name));                                          \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

#define assert_holds(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)

void enrol(struct CMUnitTest test);
const char *repeated(const char *text, size_t times);
const char *shown(struct list list);
const char *problems_of(const struct spec *spec);
