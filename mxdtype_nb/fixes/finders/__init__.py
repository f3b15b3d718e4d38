"""Where an edit could go. Each module lists its finders in FOR_AN_OPERAND or FOR_THE_CALL."""
