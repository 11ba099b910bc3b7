/* The defaults of `review`: what a program on the host runs when you open a folder or commit in it. */
#pragma once

#define REVIEW_DEFAULTS ".envrc"
