/*
 * mutability.h
 *	  Expressions whose value can change while their rows do not, also where the server takes them for immutable.
 */
#ifndef RESCHED_MUTABILITY_H
#define RESCHED_MUTABILITY_H

#include "nodes/nodes.h"

extern bool expression_is_mutable(Node *expression);

#endif
