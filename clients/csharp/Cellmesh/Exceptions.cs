#nullable enable

namespace Cellmesh
{
    using System;
    using System.IO;

    /// <summary>A call was refused: by the game, by the engine, or by this SDK. The message is for people.</summary>
    public sealed class RefusalException : Exception
    {
        internal RefusalException(string code, string reason, CallOutcome outcome, string? cause = null, Value? detail = null)
            : base(reason)
        {
            Code = code;
            Outcome = outcome;
            Cause = cause;
            Detail = detail ?? Value.Nil;
        }

        /// <summary>A stable name for the cause, for code to compare. docs/protocol.md lists the engine's codes.</summary>
        public string Code { get; }

        /// <summary>Whether the call ran.</summary>
        public CallOutcome Outcome { get; }

        /// <summary>The name of the game's type for this refusal, if it has one.</summary>
        public string? Cause { get; }

        /// <summary>The value of the type that <see cref="Cause"/> names, or nil.</summary>
        public Value Detail { get; }

        /// <summary>The SDK's own refusal of a call that it has not sent.</summary>
        internal static RefusalException NotSent(string code, string reason) => new RefusalException(code, reason, CallOutcome.NotRun);
    }

    /// <summary>Why a connection or a session ended. The message is for people.</summary>
    public sealed class ClosedException : Exception
    {
        internal ClosedException(string code, string reason, Exception? inner = null) : base(reason, inner) => Code = code;

        /// <summary>A stable name for the cause, for code to compare. docs/protocol.md lists the engine's codes.</summary>
        public string Code { get; }

        /// <summary>Whether the call that failed with this exception ran. It is unknown where no call did.</summary>
        public CallOutcome Outcome { get; private set; }

        internal static ClosedException ByClient() => new ClosedException("closed", "The client has ended the session.");

        internal static ClosedException BadMessage(InvalidDataException error) =>
            new ClosedException("bad_message", $"The server sent a bad message: {error.Message}.", error);

        /// <summary>The same cause, as the failure of one call.</summary>
        internal ClosedException ForCall(CallOutcome outcome) => new ClosedException(Code, Message, this) { Outcome = outcome };
    }
}
