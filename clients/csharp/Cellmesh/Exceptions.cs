#nullable enable

namespace Cellmesh
{
    using System;

    /// <summary>A call was refused: by the game, by the engine, or by this SDK. The message is for people.</summary>
    public sealed class RefusalException : Exception
    {
        internal RefusalException(string code, string reason, string? cause = null, Value? detail = null) : base(reason) =>
            (Code, Cause, Detail) = (code, cause, detail ?? Value.Nil);

        /// <summary>For programs.</summary>
        public string Code { get; }

        /// <summary>The name of the game's type for this refusal, if it has one.</summary>
        public string? Cause { get; }

        /// <summary>The value of that type, or nil.</summary>
        public Value Detail { get; }
    }

    /// <summary>Why a connection or a session ended. The message is for people.</summary>
    public sealed class ClosedException : Exception
    {
        internal ClosedException(string code, string reason, Exception? inner = null) : base(reason, inner) => Code = code;

        /// <summary>For programs.</summary>
        public string Code { get; }
    }
}
