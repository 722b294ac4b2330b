"""The rules by which a model's reply is read, as regular expressions. docs/scoring.md has them.

To support another model or language, add a pattern here.
"""

# What is not the reply.
ROLE_MARKERS = (
    r"\bASSISTANT ?:",
    r"(?m:^(?:#+ ?)?Assistant ?:|^assistant\r?$|^### Response:)",
    r"<\|im_start\|>assistant",
    r"<[|｜](?i:assistant)[|｜]>",
    r"<\|start_header_id\|>assistant<\|end_header_id\|>",
    r"<start_of_turn>model",
    r"\[/INST\]",
)
MAY_HAVE_ROLE = r"ssistant|SSISTANT|<|#|\["
"""A text without any of these has no such marker. This only saves time."""
PROMPT_START = r"(?i)(?:<\w+>|\W)*(?:system|user|human)\s*[:\n]"
ROLE_WORDS = (r"(?i:assistant)(?: ?:|\r?\n|$)", r"(?m:^model\r?$)")
"""Role markers only in a text that has a `PROMPT_START`, since prose has these words too."""
SPECIAL_TOKENS = (
    r"<[|｜][^<>|｜]{1,40}[|｜]>",
    r"</?(?:s|ref|box|eos|bos|pad|unk|image|seg\d+|end_of_\w+|start_of_\w+)>",
    r"```(?:json\b|[a-z]*(?=\r?\n))?",
)
REASONING = {
    "<(?:think|thinking|reasoning)>": "</(?:think|thinking|reasoning)>",
    "<unused94>": "<unused95>",  # MedGemma
    r"\[think\]": r"\[/think\]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "## Thinking": "## Final Response",  # HuatuoGPT
    r"<\|channel\|>analysis": r"<\|channel\|>final",  # gpt-oss
}
"""The marks that open it, and those that close it."""
MAY_BE_MARKED = r"[<\\\[{:：#◁`\n]|[Aa]nswer|ANSWER|答案"
"""A text without any of these is its own final answer. This only saves time."""

# The final answer.
ANSWER_TAG = ("<answer>", "</answer>")
GLM_BOX = r"(?s)<\|begin_of_box\|>(.*?)(?:<\|end_of_box\|>|$)"
JSON_KEYS = ("(?:final[_ ]?)?answer", "label")
_NO_ANSWER = "not|based|supported|derived|determined|because|due|in the (?:image|text)"
_ANSWER = r"\b(?<!incorrect )(?<!wrong )(?<!to )(?<!each )(?<!other )answer"
ANNOUNCEMENTS = (
    rf"{_ANSWER}[*_ ]*[:：]",
    r"\b(?:the|my|final|correct|best|right|likely|appropriate) answer is\b"
    rf"(?! (?:{_NO_ANSWER})\b)[*_ ]*:?",
    r"答案[*_ ]*(?:[是为][:：]?|[:：])",
)

# Boxes: a pattern with four numbers, whether y is first, and the scale if the form has one.
_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_LIST = rf"\[?\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]\]?"
_POINT = rf"\({_NUMBER},{_NUMBER}\)"
BOXES = (
    (rf"\bbox_2d[\"']?\s*[:=]\s*{_LIST}", True, 1000),  # Gemini, MedGemma
    (r"<loc(\d{4})>" * 4, True, 1024),  # PaliGemma
    (rf"<\|?box(?:_start\|)?>\s*{_POINT}\s*,\s*{_POINT}\s*<(?:/box|\|box_end\|)>", False, None),
    (_LIST, False, None),
)

# Choices. Each pattern's only group is the letter.
_OPENING = r"(?:[\s:：*_$\"'“「(（\[{]|\\text\w*|(?i:option|choice|letter)\b|选项)*"
_CAPITAL = r"(?![AI] (?!(?:because|since|as|is|which|and|or)\b)[a-z])[A-Z](?![A-Za-z0-9+'’]|-\w)"
_SMALL = r"(?<![A-Za-z])(?:[b-h](?= )|[a-z](?=[)）\]*]|[.:,](?:\s|$)|[ \t]*(?:\r?\n|$)))"
LETTER = rf"{_OPENING}({_CAPITAL}|{_SMALL})"
_VERDICT = (
    r"(?:correct|best|most (?:likely|appropriate|accurate|suitable)|right(?= (?:ans|opt|cho)))"
)
_IS = r"(?:is|would be|should be|must be|seems to be)(?: (?:therefore|thus|most likely|likely))?"
_THE_OPTION = rf"(?:^\W?\W?|\b(?:{_VERDICT}|the|my|final|selected|answer) )(?:option|choice)"
LETTER_ANNOUNCEMENTS = (
    rf"(?im:(?:{_ANSWER}|{_THE_OPTION})"
    rf"(?:[*_ ]*[:：]|(?: (?:here|(?:to|for) th\w+ \w+))? {_IS}\b)){LETTER}",
    rf"(?i:\b(?:I|we)(?: would| will|['’]d|['’]ll)? (?:choose|select|pick|go with)\b){LETTER}",
    r"(?m:^|[.,:] |[(*]|(?i:\b(?:option|choice|answer|so|thus|therefore) ))"  # not hepatitis B
    rf"([A-Z])[)*]* is (?:the )?{_VERDICT}\b(?! (?:only|if|when)\b)",
    r"(?i:\b(?:respuesta|resposta|réponse|risposta|antwort|antwoord|ответ|jawaban)"
    rf"(?: \w+)?(?: ?:| (?:es|é|est|è|ist|lautet|is|adalah)\b)){LETTER}",
    rf"(?:(?:答案|正确选项)(?:应该?)?[是为為:：]|[故应]选择?|(?:正解|答え|回答)[は:：]|정답[은:]){LETTER}",
)
MAY_ANNOUNCE = (
    f"answer|option|choice|choose|select|pick|go with|resp|risp|antw|jawab|is (?:the )?{_VERDICT}"
)
"""An ASCII text whose lower case has none of these announces no letter. This only saves time."""
LETTER_IN_SENTENCE = (
    r"\b(?:is|be|corresponds to|consistent with|matches)[: ]+"
    r"(?:[*(]*(?i:option|choice) [*(]*(?=[A-Z]\b)"
    r"|[*(]+(?=[A-Z][.:)*])|(?=[A-Z](?:[.:)]|$)))([A-Z])"
)
"""As in "it is (B)". It counts only if no choice is announced or stands on its own line."""
LETTERED_LINE = (
    r"(?:[\s\d#>•*_$.(（\[\"'-]|(?i:option|choice)\b)*([A-Za-z])"
    r"(?:[\s*_$]*$|[*_]*(?:[:：)）\]、。．,]|\.(?![a-z]\.)| [-–(])|\*\*)"
)
ANOTHER_LETTER = r"[)*]*(?: *[,/&] *| +(?:and|or) +)[(*]*[A-Z](?:[).,*]| and | or |[ \t]*(?:\n|$))"
"""After a letter, it shows that the reply names several."""

# Yes and no.
YES_OR_NO = r"(?<![a-zà-ÿ])(yes|no)(?![a-zà-ÿ])"
_CHINESE_YES = "(?:是|有|包含|包括|存在|可以|能|会|对|正确)的?"
WHOLE_PHRASES = {
    "no": f"no|false|[不没未无]{_CHINESE_YES}|[不否无]",
    "yes": f"yes|true|{_CHINESE_YES}",
}
# Within a sentence, most of those words are too common to be an answer. The first line skips the
# words for "whether" and "all", which contain them.
CHINESE_CLAUSE = (
    "(?:是否|是不是|有没有|有无)(?:有|包含|包括|存在)?|所有"
    "|(?P<no>[不没未无](?:是|有|包含|包括|存在|见|发现|可以))|(?P<yes>^是|有|包含|包括|存在)"
)

# Open answers.
SAME_SIGNS = {"≤": "<=", "≥": ">=", "−": "-", "–": "-", "×": "x", "μ": "u"}
TERMS = (
    r"[^\s\d!-@\[-`{-~\u2010-\u2027\u3000-\u303f\u3400-\u9fff]+",
    r"(?:(?<![\w)%+-])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?",  # -1,200.5
    r"[\u3400-\u9fff]",
    r"[<>]=?|[+%]",
    r"(?<=[\w(])-(?!\w)",  # HER2-
)
"""What carries meaning. All else is punctuation."""
BEFORE_ARTICLE = frozenset({"is", "of", "in", "on", "at", "to", "with", "by", "and", "or", "not"})
"""`a` is an article after these words, or at the start. Elsewhere it is a name: vitamin A."""
