/*
 * resources_parse.h
 *	  Reading resources from text and JSON, and saying what is wrong with them.
 */
#ifndef RESCHED_RESOURCES_PARSE_H
#define RESCHED_RESOURCES_PARSE_H

#include "nodes/nodes.h"

#include "algo/value/resources.h"

/*
 * Reads any form that the type's input function takes.  Bad input raises an
 * error, unless escontext asks for it to be saved; then the result is false.
 */
extern bool resources_read(const char *input, Resources *resources, Node *escontext);

#endif
