// Converts timestamps to the browser's time zone, updates a session's page when the session changes, and keeps unsent
// text. Every page also works without this script.

const RECONNECT_DELAY_MS = 1000;
const RECONNECT_DELAY_AFTER_FAILURE_MS = 10000;

const timestampFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

// Rewrites each <time> element in targetDocument in the browser's locale and time zone.
function localizeTimestamps(targetDocument) {
  for (const timeElement of targetDocument.querySelectorAll("time")) {
    timeElement.title = timeElement.dateTime;
    timeElement.textContent = timestampFormat.format(new Date(timeElement.dateTime));
  }
}

// Displays fetchedElement if the page has no input form. An existing form is never replaced, because the user may be
// typing in it or about to approve it. If that form is outdated, its buttons are disabled instead.
function updatePendingInput(fetchedElement) {
  const currentElement = document.getElementById("pending-input");
  if (currentElement.dataset.pendingId === fetchedElement.dataset.pendingId) return;
  if (!currentElement.dataset.pendingId) {
    currentElement.replaceWith(fetchedElement);
    return;
  }
  for (const button of currentElement.querySelectorAll("button")) button.disabled = true;
  // If this page submitted the form, the change is the result of that, and the response is about to replace the page.
  document.getElementById("outdated-notice").hidden = "isSubmitted" in currentElement.dataset;
}

// Copies the changes in fetchedDocument to the displayed page, whose root element is sessionElement.
function updateSessionPage(sessionElement, fetchedDocument) {
  localizeTimestamps(fetchedDocument);
  document.title = fetchedDocument.title;
  for (const fetchedElement of fetchedDocument.querySelectorAll("[data-live]")) {
    const currentElement = document.getElementById(fetchedElement.id);
    // Skipping an unchanged element preserves its focus and text selection.
    if (currentElement.innerHTML !== fetchedElement.innerHTML) {
      currentElement.replaceChildren(...fetchedElement.childNodes);
    }
  }
  updatePendingInput(fetchedDocument.getElementById("pending-input"));
  // The page of a session that has ended has no changesUrl.
  const { version, changesUrl = "" } = fetchedDocument.getElementById("session").dataset;
  Object.assign(sessionElement.dataset, { version, changesUrl });
}

// Subscribes to the event stream of the session in sessionElement, and refreshes the page for each new version.
function watchSession(sessionElement) {
  const offlineNotice = document.getElementById("offline-notice");
  // This differs from location.pathname if the page is the response to a refused answer.
  const pagePath = `/sessions/${sessionElement.dataset.sessionId}`;
  let eventSource;
  let reconnectTimer;
  // Each refresh is chained to the previous one, so that responses are applied in order.
  let lastRefresh = Promise.resolve();

  async function refreshPage(version) {
    if (version !== sessionElement.dataset.version) {
      const response = await fetch(pagePath, { redirect: "error" });
      if (!response.ok) throw new Error(`GET ${pagePath} returned status ${response.status}`);
      updateSessionPage(sessionElement, new DOMParser().parseFromString(await response.text(), "text/html"));
    }
    offlineNotice.hidden = true;
  }

  function scheduleReconnect({ hasFailed }) {
    eventSource.close();
    offlineNotice.hidden = !hasFailed;
    clearTimeout(reconnectTimer);
    reconnectTimer = setTimeout(connectStream, hasFailed ? RECONNECT_DELAY_AFTER_FAILURE_MS : RECONNECT_DELAY_MS);
  }

  // Closes the stream, and opens a new one unless the session has ended or the tab is hidden. A hidden tab holds no
  // connection, because a browser allows only six HTTP/1.1 connections per host.
  function connectStream() {
    eventSource?.close();
    if (document.hidden || !sessionElement.dataset.changesUrl) return;
    let hasReceivedEvent = false;
    eventSource = new EventSource(sessionElement.dataset.changesUrl);
    eventSource.onmessage = ({ data: version }) => {
      hasReceivedEvent = true;
      lastRefresh = lastRefresh.then(() => refreshPage(version)).catch(() => scheduleReconnect({ hasFailed: true }));
    };
    // This event also fires when the server ends the stream normally.
    eventSource.onerror = () => scheduleReconnect({ hasFailed: !hasReceivedEvent });
  }

  document.addEventListener("visibilitychange", connectStream);
  connectStream();
}

// A draft is the unsent text for one pending input of a session. It is kept in sessionStorage, so that it survives a
// reload and a sign-in, including the redirects through GitLab. An empty message deletes the draft.
function saveDraft(sessionId, pendingId, message) {
  if (message) sessionStorage.setItem(`draft:${sessionId}`, JSON.stringify({ pendingId, message }));
  else sessionStorage.removeItem(`draft:${sessionId}`);
}

// Puts the draft of the session sessionId back into its form. The draft for an earlier input is displayed once, outside
// the form, so that it cannot be sent as the answer to another question.
function restoreDraft(sessionId) {
  const draft = JSON.parse(sessionStorage.getItem(`draft:${sessionId}`));
  if (!draft) return;
  const pendingElement = document.getElementById("pending-input");
  const textArea = pendingElement.querySelector("textarea");
  if (textArea && pendingElement.dataset.pendingId === draft.pendingId) {
    textArea.value = draft.message;
    return;
  }
  const outdatedDraft = document.getElementById("outdated-draft");
  outdatedDraft.querySelector(".message").textContent = draft.message;
  outdatedDraft.hidden = false;
  saveDraft(sessionId, draft.pendingId, "");
}

// Saves the draft of the session in sessionElement on each edit, and deletes it when its form is submitted.
function trackDraft(sessionElement) {
  const { sessionId } = sessionElement.dataset;
  sessionElement.addEventListener("input", ({ target }) => {
    saveDraft(sessionId, target.closest("#pending-input").dataset.pendingId, target.value);
  });
  sessionElement.addEventListener("submit", ({ target }) => {
    const pendingElement = target.closest("#pending-input");
    if (!pendingElement) return;
    pendingElement.dataset.isSubmitted = "";
    saveDraft(sessionId, pendingElement.dataset.pendingId, "");
  });
  // The response to a refused answer has its text in the form.
  const refusedMessage = sessionElement.querySelector("textarea")?.defaultValue;
  if (refusedMessage) saveDraft(sessionId, document.getElementById("pending-input").dataset.pendingId, refusedMessage);
}

// Displays once, in noticeElement, the changes that this settings page could not send. They stay outside the form,
// because the settings may have changed since.
function restoreSettingsDraft(noticeElement) {
  const draft = JSON.parse(sessionStorage.getItem("draft:settings"));
  if (draft?.pendingId !== location.pathname + location.search) return;
  noticeElement.querySelector(".message").textContent = draft.message;
  noticeElement.hidden = false;
  saveDraft("settings", draft.pendingId, "");
}

localizeTimestamps(document);
const settingsDraftNotice = document.getElementById("settings-draft");
if (settingsDraftNotice) restoreSettingsDraft(settingsDraftNotice);
document.getElementById("sign-out")?.addEventListener("submit", () => sessionStorage.clear());
const unsentInput = document.getElementById("unsent-input");
if (unsentInput) saveDraft(unsentInput.dataset.sessionId, unsentInput.dataset.pendingId, unsentInput.textContent);
const sessionElement = document.getElementById("session");
if (sessionElement) {
  watchSession(sessionElement);
  trackDraft(sessionElement);
  restoreDraft(sessionElement.dataset.sessionId);
}
